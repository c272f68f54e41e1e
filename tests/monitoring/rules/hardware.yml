rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: The very first hardware Xid alerts at once, and until it is cleared
    interval: 1m
    input_series:
      - series: 'gputally_gpu_xid_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",xid="79"}'
        values: _ _ 1x60
      - series: 'gputally_gpu_xid_last_timestamp_seconds{job="gputally",instance="a",gpu="0",uuid="GPU-0",xid="79"}'
        values: _ _ 110x60
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="xid"}'
        values: _ _ 1x57 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: GputallyHardwareXid, exp_alerts: []}
      - eval_time: 2m
        alertname: GputallyHardwareXid
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: xid}
            exp_annotations:
              summary: "GPU 0 on a reported a hardware fault. Its Xids: 79."
              runbook: docs/alerts.md#gputallyhardwarexid
      - eval_time: 59m
        alertname: GputallyHardwareXid
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: xid}
            exp_annotations:
              summary: "GPU 0 on a reported a hardware fault. Its Xids: 79."
              runbook: docs/alerts.md#gputallyhardwarexid
      - {eval_time: 59m, alertname: GputallyGpuUnhealthy, exp_alerts: []}
      - {eval_time: 60m, alertname: GputallyHardwareXid, exp_alerts: []}

  - name: An application's Xids do not alert
    interval: 1m
    input_series:
      - series: 'gputally_gpu_xid_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",xid="31"}'
        values: 1+1x10
      - series: 'gputally_gpu_xid_last_timestamp_seconds{job="gputally",instance="a",gpu="0",uuid="GPU-0",xid="31"}'
        values: 0+60x10
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyHardwareXid, exp_alerts: []}

  - name: An uncorrectable error alerts until the reset, and corrected ones never
    interval: 1m
    input_series:
      - series: 'gputally_gpu_ecc_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",type="corrected"}'
        values: 0+9x10
      - series: 'gputally_gpu_ecc_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",type="uncorrected"}'
        values: 0 0 0 1x7
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="ecc_uncorrected"}'
        values: _ _ _ 1x4 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: GputallyUncorrectableEcc, exp_alerts: []}
      - eval_time: 3m
        alertname: GputallyUncorrectableEcc
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: ecc_uncorrected}
            exp_annotations:
              summary: "GPU 0 on a had an uncorrectable memory error."
              runbook: docs/alerts.md#gputallyuncorrectableecc
      - {eval_time: 9m, alertname: GputallyUncorrectableEcc, exp_alerts: []}

  - name: A pending remap warns, and a failed one pages
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="remap_pending"}'
        values: 1x6 stale
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="remap_failed"}'
        values: _x7 1x3
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyRemapPending, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyRemapPending
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: remap_pending}
            exp_annotations:
              summary: "GPU 0 on a needs a reset to replace bad memory."
              runbook: docs/alerts.md#gputallyremappending
      - {eval_time: 5m, alertname: GputallyRemapFailed, exp_alerts: []}
      - eval_time: 7m
        alertname: GputallyRemapFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: remap_failed}
            exp_annotations:
              summary: "GPU 0 on a could not replace bad memory."
              runbook: docs/alerts.md#gputallyremapfailed

  - name: A pending page retirement counts as a pending remap
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="retirement_pending"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 5m
        alertname: GputallyRemapPending
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: retirement_pending}
            exp_annotations:
              summary: "GPU 0 on a needs a reset to replace bad memory."
              runbook: docs/alerts.md#gputallyremappending
      - {eval_time: 10m, alertname: GputallyGpuUnhealthy, exp_alerts: []}

  - name: Any other lasting reason warns
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="recovery_action"}'
        values: 1x10
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="hw_power_brake"}'
        values: _x4 1 1 stale
    alert_rule_test:
      - eval_time: 5m
        alertname: GputallyGpuUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: recovery_action}
            exp_annotations:
              summary: "GPU 0 on a is unhealthy: recovery_action."
              runbook: docs/alerts.md#gputallygpuunhealthy

  - name: Worn on-chip memory and failing calls page, and a drain only informs
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sram_threshold"}'
        values: _ 1x29
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="failing_calls"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="drained"}'
        values: _ 1x29
    alert_rule_test:
      - {eval_time: 0m, alertname: GputallySramThreshold, exp_alerts: []}
      - {eval_time: 0m, alertname: GputallyGpuFailing, exp_alerts: []}
      - {eval_time: 0m, alertname: GputallyGpuDrained, exp_alerts: []}
      - eval_time: 1m
        alertname: GputallySramThreshold
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: sram_threshold}
            exp_annotations:
              summary: "GPU 0 on a has had too many errors in its on-chip memory."
              runbook: docs/alerts.md#gputallysramthreshold
      - eval_time: 2m
        alertname: GputallyGpuFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "1", uuid: GPU-1, reason: failing_calls}
            exp_annotations:
              summary: "GPU 1 on a fails some of the driver's calls."
              runbook: docs/alerts.md#gputallygpufailing
      - eval_time: 30m
        alertname: GputallyGpuDrained
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "2", uuid: GPU-2, reason: drained}
            exp_annotations:
              summary: "GPU 2 on a was taken out of service."
              runbook: docs/alerts.md#gputallygpudrained
      - {eval_time: 30m, alertname: GputallyGpuUnhealthy, exp_alerts: []}

  - name: One double-bit error gives four reasons and one alert
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="xid"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="ecc_uncorrected"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="remap_pending"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="recovery_action"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GputallyUncorrectableEcc
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: ecc_uncorrected}
            exp_annotations:
              summary: "GPU 0 on a had an uncorrectable memory error."
              runbook: docs/alerts.md#gputallyuncorrectableecc
      - {eval_time: 10m, alertname: GputallyHardwareXid, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyRemapPending, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyGpuUnhealthy, exp_alerts: []}

  - name: A GPU that fell off the bus with an Xid alerts once
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1x30
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 2x30
      - series: 'gputally_driver_gpus{job="gputally",instance="a"}'
        values: 1x30
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x30
      - series: 'gputally_gpu_xid_last_timestamp_seconds{job="gputally",instance="a",gpu="0",uuid="GPU-0",xid="79"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="xid"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="down"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="missing"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GputallyHardwareXid
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: xid}
            exp_annotations:
              summary: "GPU 0 on a reported a hardware fault. Its Xids: 79."
              runbook: docs/alerts.md#gputallyhardwarexid
      - {eval_time: 10m, alertname: GputallyGpuDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyGpuMissing, exp_alerts: []}
