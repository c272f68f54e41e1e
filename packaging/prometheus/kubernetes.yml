# Usage by team and by workload, from gputally and kube-state-metrics. Load recording.yml with it.
# docs/kubernetes.md describes the rules. label_team is the Kubernetes label that names a team.
#
# kube-state-metrics forgets a pod when it is deleted, while its usage stays in an hour's window.
# So the first two rules note what it says of each pod that has a GPU, with the time as the value,
# and the third takes the latest note. last_over_time finds a pod that came and went between two
# evaluations, and topk keeps a join working while a label has had two values.

groups:
  - name: gputally-kubernetes
    interval: 1m
    rules:
      # The pod's own label, else its namespace's, else none.
      - record: pod:gputally_team:last_seen_seconds
        expr: |
          time() * group by (cluster, namespace, pod, team) (
            label_replace(
              (
                last_over_time(kube_pod_labels{label_team!=""}[5m])
                or on (cluster, namespace, pod)
                  last_over_time(kube_pod_owner[5m]) * on (cluster, namespace) group_left (label_team)
                    topk by (cluster, namespace) (
                      1, last_over_time(kube_namespace_labels{label_team!=""}[5m])
                    )
                or on (cluster, namespace, pod) last_over_time(kube_pod_owner[5m])
              ) and on (cluster, namespace, pod) gputally_owner_held_seconds_total,
              "team", "$1", "label_team", "(.*)"
            )
          )

      # The pod's controller, or the Deployment or CronJob that controls that.
      - record: pod:gputally_workload:last_seen_seconds
        expr: |
          time() * group by (cluster, namespace, pod, workload_kind, workload) (
            label_replace(label_replace(
              (
                label_replace(
                  last_over_time(kube_pod_owner{owner_kind="ReplicaSet"}[5m]),
                  "replicaset", "$1", "owner_name", "(.*)"
                ) * on (cluster, namespace, replicaset) group_left (owner_kind, owner_name)
                  topk by (cluster, namespace, replicaset) (
                    1, last_over_time(kube_replicaset_owner{owner_is_controller="true"}[5m])
                  )
                or on (cluster, namespace, pod) label_replace(
                  last_over_time(kube_pod_owner{owner_kind="Job"}[5m]),
                  "job_name", "$1", "owner_name", "(.*)"
                ) * on (cluster, namespace, job_name) group_left (owner_kind, owner_name)
                  topk by (cluster, namespace, job_name) (
                    1, last_over_time(kube_job_owner{owner_is_controller="true"}[5m])
                  )
                or on (cluster, namespace, pod)
                  last_over_time(kube_pod_owner{owner_is_controller="true"}[5m])
                or on (cluster, namespace, pod) label_replace(label_replace(
                  last_over_time(kube_pod_owner[5m]),
                  "owner_kind", "Pod", "", ""), "owner_name", "$1", "pod", "(.*)"
                )
              ) and on (cluster, namespace, pod) gputally_owner_held_seconds_total,
              "workload_kind", "$1", "owner_kind", "(.*)"), "workload", "$1", "owner_name", "(.*)"
            )
          )

      # One series of value 1 for each owner's pod. What kube-state-metrics does not know, and what
      # is no pod, has one without a team or a workload, so that the sums below lose nothing.
      - record: pod:gputally_workload:info
        expr: |
          group by (cluster, namespace, pod, team, workload_kind, workload) (
            topk by (cluster, namespace, pod) (
              1, max_over_time(pod:gputally_workload:last_seen_seconds[2h])
            ) * on (cluster, namespace, pod) group_left (team)
              topk by (cluster, namespace, pod) (
                1, max_over_time(pod:gputally_team:last_seen_seconds[2h])
              )
          )
          or on (cluster, namespace, pod)
            group by (cluster, namespace, pod) ({__name__=~"owner:gputally_.+:increase1h"})

      - record: workload:gputally_held_gpu_hours:increase1h
        expr: |
          sum by (cluster, namespace, team, workload_kind, workload) (
            sum by (cluster, namespace, pod) (owner:gputally_held_gpu_hours:increase1h)
              * on (cluster, namespace, pod) group_right pod:gputally_workload:info
          )

      - record: workload:gputally_held_mig_hours:increase1h
        expr: |
          sum by (cluster, namespace, team, workload_kind, workload) (
            sum by (cluster, namespace, pod) (owner:gputally_held_mig_hours:increase1h)
              * on (cluster, namespace, pod) group_right pod:gputally_workload:info
          )

      - record: workload:gputally_busy_gpu_hours:increase1h
        expr: |
          sum by (cluster, namespace, team, workload_kind, workload) (
            sum by (cluster, namespace, pod) (owner:gputally_busy_gpu_hours:increase1h)
              * on (cluster, namespace, pod) group_right pod:gputally_workload:info
          )

      - record: workload:gputally_idle_gpu_hours:increase1h
        expr: |
          sum by (cluster, namespace, team, workload_kind, workload) (
            sum by (cluster, namespace, pod) (owner:gputally_idle_gpu_hours:increase1h)
              * on (cluster, namespace, pod) group_right pod:gputally_workload:info
          )

      - record: workload:gputally_energy_kwh:increase1h
        expr: |
          sum by (cluster, namespace, team, workload_kind, workload) (
            sum by (cluster, namespace, pod) (owner:gputally_energy_kwh:increase1h)
              * on (cluster, namespace, pod) group_right pod:gputally_workload:info
          )

      - record: team:gputally_held_gpu_hours:increase1h
        expr: sum by (cluster, team) (workload:gputally_held_gpu_hours:increase1h)

      - record: team:gputally_held_mig_hours:increase1h
        expr: sum by (cluster, team) (workload:gputally_held_mig_hours:increase1h)

      - record: team:gputally_busy_gpu_hours:increase1h
        expr: sum by (cluster, team) (workload:gputally_busy_gpu_hours:increase1h)

      - record: team:gputally_idle_gpu_hours:increase1h
        expr: sum by (cluster, team) (workload:gputally_idle_gpu_hours:increase1h)

      - record: team:gputally_energy_kwh:increase1h
        expr: sum by (cluster, team) (workload:gputally_energy_kwh:increase1h)
