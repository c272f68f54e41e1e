rule_files:
  - ../../../packaging/prometheus/recording.yml
  - ../../../packaging/prometheus/kubernetes.yml

group_eval_order: [gputally-busy, gputally-usage, gputally-kubernetes]

tests:
  - name: Each pod goes to its workload and its team, and nothing is lost or counted twice
    interval: 1m
    input_series:
      # A Deployment's two pods, seen by two replicas of kube-state-metrics.
      - series: 'gputally_owner_held_seconds_total{gpu="0",namespace="nlp",pod="chat-a-1"}'
        values: 0+60x60
      - series: 'gputally_owner_held_seconds_total{gpu="1",namespace="nlp",pod="chat-a-2"}'
        values: 0+60x60
      - series: 'gputally_owner_busy_seconds_total{gpu="0",namespace="nlp",pod="chat-a-1"}'
        values: 0+15x60
      - series: 'gputally_owner_energy_joules_total{gpu="0",namespace="nlp",pod="chat-a-1"}'
        values: 0+30000x60
      - series: 'kube_pod_owner{instance="x",namespace="nlp",pod="chat-a-1",owner_kind="ReplicaSet",owner_name="chat-a",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_pod_owner{instance="y",namespace="nlp",pod="chat-a-1",owner_kind="ReplicaSet",owner_name="chat-a",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_pod_owner{namespace="nlp",pod="chat-a-2",owner_kind="ReplicaSet",owner_name="chat-a",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_replicaset_owner{instance="x",namespace="nlp",replicaset="chat-a",owner_kind="Deployment",owner_name="chat",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_replicaset_owner{instance="y",namespace="nlp",replicaset="chat-a",owner_kind="Deployment",owner_name="chat",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_pod_labels{namespace="nlp",pod="chat-a-1",label_team="product"}'
        values: 1x60
      - series: 'kube_pod_labels{namespace="nlp",pod="chat-a-2",label_team="product"}'
        values: 1x60
      # A CronJob's pod, whose team is its namespace's.
      - series: 'gputally_owner_held_seconds_total{gpu="2",namespace="nlp",pod="eval-9-z"}'
        values: 0+30x60
      - series: 'kube_pod_owner{namespace="nlp",pod="eval-9-z",owner_kind="Job",owner_name="eval-9",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_job_owner{namespace="nlp",job_name="eval-9",owner_kind="CronJob",owner_name="eval",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_namespace_labels{instance="x",namespace="nlp",label_team="research"}'
        values: 1x60
      - series: 'kube_namespace_labels{instance="y",namespace="nlp",label_team="research"}'
        values: 1x60
      # A Job of its own, on a MIG instance.
      - series: 'gputally_owner_held_seconds_total{gpu="3",mig_instance="1",namespace="nlp",pod="tune-q"}'
        values: 0+60x60
      - series: 'kube_pod_owner{namespace="nlp",pod="tune-q",owner_kind="Job",owner_name="tune",owner_is_controller="true"}'
        values: 1x60
      - series: 'kube_job_owner{namespace="nlp",job_name="tune"}'
        values: 1x60
      # A bare pod with no team, a pod that kube-state-metrics lacks, and an owner that is no pod.
      - series: 'gputally_owner_held_seconds_total{gpu="4",namespace="lab",pod="notebook"}'
        values: 0+60x60
      - series: 'kube_pod_owner{namespace="lab",pod="notebook",owner_kind="<none>",owner_name="<none>",owner_is_controller="<none>"}'
        values: 1x60
      - series: 'gputally_owner_held_seconds_total{gpu="5",namespace="lab",pod="unheard-of"}'
        values: 0+60x60
      - series: 'gputally_owner_held_seconds_total{gpu="6",user="ada"}'
        values: 0+60x60
      # A pod with no GPU.
      - series: 'kube_pod_owner{namespace="nlp",pod="web"}'
        values: 1x60
    promql_expr_test:
      - expr: workload:gputally_held_gpu_hours:increase1h + 0
        eval_time: 1h
        exp_samples:
          - {labels: '{namespace="nlp",team="product",workload_kind="Deployment",workload="chat"}', value: 2}
          - {labels: '{namespace="nlp",team="research",workload_kind="CronJob",workload="eval"}', value: 0.5}
          - {labels: '{namespace="lab",workload_kind="Pod",workload="notebook"}', value: 1}
          - {labels: '{namespace="lab"}', value: 1}
          - {labels: '{}', value: 1}
      - expr: workload:gputally_held_mig_hours:increase1h + 0
        eval_time: 1h
        exp_samples:
          - {labels: '{namespace="nlp",team="research",workload_kind="Job",workload="tune"}', value: 1}
      - expr: '{__name__=~"team:.+"}'
        eval_time: 1h
        exp_samples:
          - {labels: 'team:gputally_held_gpu_hours:increase1h{team="product"}', value: 2}
          - {labels: 'team:gputally_held_gpu_hours:increase1h{team="research"}', value: 0.5}
          - {labels: 'team:gputally_held_gpu_hours:increase1h', value: 3}
          - {labels: 'team:gputally_held_mig_hours:increase1h{team="research"}', value: 1}
          - {labels: 'team:gputally_busy_gpu_hours:increase1h{team="product"}', value: 0.25}
          - {labels: 'team:gputally_idle_gpu_hours:increase1h{team="product"}', value: 0.75}
          - {labels: 'team:gputally_energy_kwh:increase1h{team="product"}', value: 0.5}
      - expr: count({pod="web",__name__=~"pod:.+"})
        eval_time: 1h
        exp_samples: []

  - name: A deleted pod stays with its team, also in a total that is asked for hours later
    interval: 1m
    input_series:
      - series: 'gputally_owner_held_seconds_total{gpu="0",namespace="nlp",pod="train-0"}'
        values: 0x4 0+60x30 1800x5 stale
      - series: 'kube_pod_owner{namespace="nlp",pod="train-0",owner_kind="StatefulSet",owner_name="train",owner_is_controller="true"}'
        values: 1x35 stale
      - series: 'kube_pod_labels{namespace="nlp",pod="train-0",label_team="speech"}'
        values: 1x35 stale
      - series: 'kube_namespace_labels{namespace="nlp",label_team="research"}'
        values: 1x240
    promql_expr_test:
      # increase() adds half a scrape interval where a series ends.
      - expr: round(workload:gputally_held_gpu_hours:increase1h, 0.05)
        eval_time: 1h
        exp_samples:
          - {labels: '{namespace="nlp",team="speech",workload_kind="StatefulSet",workload="train"}', value: 0.5}
      - expr: round(sum_over_time(team:gputally_held_gpu_hours:increase1h[30d:1h]), 0.05)
        eval_time: 4h
        exp_samples: [{labels: '{team="speech"}', value: 0.5}]

  - name: A pod that lives between two evaluations is found
    interval: 15s
    input_series:
      - series: 'gputally_owner_held_seconds_total{gpu="0",namespace="nlp",pod="brief"}'
        values: _ 0x4 36x20 stale
      - series: 'kube_pod_owner{namespace="nlp",pod="brief"}'
        values: _ 1 1 stale
      - series: 'kube_pod_labels{namespace="nlp",pod="brief",label_team="speech"}'
        values: _ 1 1 stale
    promql_expr_test:
      - expr: round(team:gputally_held_gpu_hours:increase1h, 0.01)
        eval_time: 50m
        exp_samples: [{labels: '{team="speech"}', value: 0.01}]

  - name: A pod whose label changes goes to its latest team, and clusters are kept apart
    interval: 1m
    input_series:
      - series: 'gputally_owner_held_seconds_total{cluster="a",namespace="nlp",pod="p"}'
        values: 0+60x60
      - series: 'kube_pod_owner{cluster="a",namespace="nlp",pod="p"}'
        values: 1x60
      - series: 'kube_pod_labels{cluster="a",namespace="nlp",pod="p",label_team="old"}'
        values: 1x30 stale
      - series: 'kube_pod_labels{cluster="a",namespace="nlp",pod="p",label_team="young"}'
        values: _x31 1x30
      - series: 'gputally_owner_held_seconds_total{cluster="b",namespace="nlp",pod="p"}'
        values: 0+30x60
      - series: 'kube_pod_owner{cluster="b",namespace="nlp",pod="p"}'
        values: 1x60
      - series: 'kube_pod_labels{cluster="b",namespace="nlp",pod="p",label_team="old"}'
        values: 1x60
    promql_expr_test:
      - expr: count by (cluster) (team:gputally_held_gpu_hours:increase1h)
        eval_time: 33m
        exp_samples: [{labels: '{cluster="a"}', value: 1}, {labels: '{cluster="b"}', value: 1}]
      - expr: team:gputally_held_gpu_hours:increase1h + 0
        eval_time: 1h
        exp_samples:
          - {labels: '{cluster="a",team="young"}', value: 1}
          - {labels: '{cluster="b",team="old"}', value: 0.5}
