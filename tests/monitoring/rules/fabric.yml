rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: A dead fabric alerts once for the node, and CUDA's failure with it does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="fabric"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="fabric"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="cuda"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="cuda"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlink_lost"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="nvlink_lost"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyFabricDown, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyFabricDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "2 of the GPUs on a cannot use the NVLink fabric."
              runbook: docs/alerts.md#gputallyfabricdown
      - {eval_time: 10m, alertname: GputallyCudaDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyNvlinkLost, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyNvswitchFatal, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyGpuUnhealthy, exp_alerts: []}

  - name: A fatal switch error alerts at once, and what follows from it does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sxid"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="sxid"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="fabric"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="fabric"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="cuda"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="cuda"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlink_lost"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="nvlink_lost"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 0m
        alertname: GputallyNvswitchFatal
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "An NVSwitch on a reported a fatal error."
              runbook: docs/alerts.md#gputallynvswitchfatal
      - {eval_time: 10m, alertname: GputallyFabricDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyCudaDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyNvlinkLost, exp_alerts: []}

  - name: CUDA that cannot start alerts once for the node
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="cuda"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="cuda"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyCudaDown, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyCudaDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "CUDA cannot start on a."
              runbook: docs/alerts.md#gputallycudadown

  - name: An idle GPU that loses its links alerts
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlink_lost"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyNvlinkLost, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyNvlinkLost
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: nvlink_lost}
            exp_annotations:
              summary: "GPU 0 on a has lost NVLinks."
              runbook: docs/alerts.md#gputallynvlinklost

  - name: A busy one is not also called degraded
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 0x30
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="1",uuid="GPU-1",link="0"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlink_lost"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 25m, alertname: GputallyNvlinkDegraded, exp_alerts: []}

  - name: Boards with no link up by design do not alert
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 0x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="1",uuid="GPU-1",link="0"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 25m, alertname: GputallyNvlinkLost, exp_alerts: []}
      - {eval_time: 25m, alertname: GputallyNvlinkDegraded, exp_alerts: []}
