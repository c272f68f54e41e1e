rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: Withheld names alert once for a node, until Prometheus is trusted
    interval: 1m
    input_series:
      - series: 'gputally_names_withheld{job="gputally",instance="a"}'
        values: 1x20 0x10
      - series: 'gputally_gpu_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x30
      - series: 'gputally_gpu_processes{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 2x30
    alert_rule_test:
      - {eval_time: 14m, alertname: GputallyNamesWithheld, exp_alerts: []}
      - eval_time: 20m
        alertname: GputallyNamesWithheld
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a}
            exp_annotations:
              summary: "gputally on a does not trust Prometheus, so its owners and usage are missing."
              runbook: docs/alerts.md#gputallynameswithheld
      - {eval_time: 21m, alertname: GputallyNamesWithheld, exp_alerts: []}

  - name: A node with no GPU, or with owners off, has no names to withhold
    interval: 1m
    input_series:
      - series: 'gputally_names_withheld{job="gputally",instance="no-gpu"}'
        values: 1x30
      - series: 'gputally_names_withheld{job="gputally",instance="no-owners"}'
        values: 1x30
      - series: 'gputally_gpu_up{job="gputally",instance="no-owners",gpu="0",uuid="GPU-0"}'
        values: 1x30
      - series: 'gputally_names_withheld{job="gputally",instance="trusting"}'
        values: 0x30
      - series: 'gputally_gpu_processes{job="gputally",instance="trusting",gpu="0",uuid="GPU-1"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: GputallyNamesWithheld, exp_alerts: []}

  - name: Idle and stalled GPUs go by their state only where names are withheld
    interval: 1m
    input_series:
      - series: 'gputally_names_withheld{job="gputally",instance="a"}'
        values: 1x70
      - series: 'gputally_gpu_state{job="gputally",instance="a",gpu="0",uuid="GPU-0",state="held_idle"}'
        values: 1x70
      - series: 'gputally_gpu_state{job="gputally",instance="a",gpu="1",uuid="GPU-1",state="stalled"}'
        values: 1x70
      - series: 'gputally_gpu_state{job="gputally",instance="a",gpu="2",uuid="GPU-2",state="free"}'
        values: 1x70
      - series: 'gputally_names_withheld{job="gputally",instance="b"}'
        values: 0x70
      - series: 'gputally_gpu_state{job="gputally",instance="b",gpu="0",uuid="GPU-3",state="held_idle"}'
        values: 1x70
      - series: 'gputally_gpu_state{job="gputally",instance="b",gpu="1",uuid="GPU-4",state="stalled"}'
        values: 1x70
    alert_rule_test:
      - eval_time: 65m
        alertname: GputallyGpuHeldButIdle
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "Someone has held GPU 0 on a for over an hour without using it."
              runbook: docs/alerts.md#gputallygpuheldbutidle
      - eval_time: 65m
        alertname: GputallyGpuStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "1", uuid: GPU-1}
            exp_annotations:
              summary: "The job of someone keeps GPU 1 on a busy but computes nothing."
              runbook: docs/alerts.md#gputallygpustalled
