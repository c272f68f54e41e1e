rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: A weak GPU warns until it is mended or accepted
    interval: 1m
    input_series:
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="power_limit"}'
        values: 1x29 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyGpuWeak, exp_alerts: []}
      - eval_time: 20m
        alertname: GputallyGpuWeak
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: power_limit}
            exp_annotations:
              summary: "GPU 0 on a is weak: power_limit."
              runbook: docs/alerts.md#gputallygpuweak
      - {eval_time: 30m, alertname: GputallyGpuWeak, exp_alerts: []}

  - name: A wrong answer alerts at once, and until it is cleared
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test_wrong"}'
        values: _ _ 1x27 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: GputallyTestFailed, exp_alerts: []}
      - eval_time: 2m
        alertname: GputallyTestFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: test_wrong}
            exp_annotations:
              summary: "GPU 0 on a gave a wrong answer in a test."
              runbook: docs/alerts.md#gputallytestfailed
      - {eval_time: 30m, alertname: GputallyTestFailed, exp_alerts: []}

  - name: A test that fails for heat raises one alert
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test_failed"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="hw_thermal"}'
        values: 1x40
      - series: 'gputally_gpu_throttled{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="hw_thermal"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="low_clock"}'
        values: 1x40
    alert_rule_test:
      - eval_time: 0m
        alertname: GputallyTestFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: test_failed}
            exp_annotations:
              summary: "GPU 0 on a hung or was far too slow in a test."
              runbook: docs/alerts.md#gputallytestfailed
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyTestFailed",reason="test_failed"}', value: 1}

  - name: A wrong answer outranks what a reset cures, and a hang does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test_wrong"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test_failed"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="xid"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="ecc_uncorrected"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="remap_pending"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="recovery_action"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="test_failed"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="xid"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="test_wrong"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="remap_failed"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyTestFailed",reason="test_wrong"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyHardwareXid",reason="xid"}', value: 1}
          - {labels: '{gpu="2",alertname="GputallyRemapFailed",reason="remap_failed"}', value: 1}

  - name: A weak link raises only the alert of its kind, also on an idle GPU
    interval: 1m
    input_series:
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="pcie_width"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="pcie_generation"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="nvlinks"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyPcieDegraded"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyNvlinkDegraded"}', value: 1}

  - name: A link that both the rule and the exporter find narrow warns once
    interval: 1m
    input_series:
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="pcie_width"}'
        values: _x9 1x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x40
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16 8x39
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyPcieDegraded"}', value: 1}

  - name: A cause of slowness hides its effects, and nothing else
    interval: 1m
    input_series:
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="power_limit"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="test"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="ecc_off"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="test"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="low_clock"}'
        values: _x5 1x35
      - series: 'gputally_gpu_throttled{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="sw_thermal"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyGpuWeak",reason="power_limit"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyGpuWeak",reason="ecc_off"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyGpuWeak",reason="test"}', value: 1}
          - {labels: '{gpu="2",alertname="GputallyThermalThrottling"}', value: 1}

  - name: A fault hides a weakness, and a drain does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlink_lost"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlinks"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="pcie_width"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="repeated_faults"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="drained"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="remapped_rows"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{gpu="0",alertname="GputallyNvlinkLost",reason="nvlink_lost"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyGpuDrained",reason="drained"}', value: 1}
          - {labels: '{gpu="1",alertname="GputallyGpuWeak",reason="remapped_rows"}', value: 1}

  - name: A pause silences weak GPUs and failed tests
    interval: 1m
    input_series:
      - series: 'gputally_driver_status{job="gputally",instance="a",status="paused"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="ecc_off"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="pcie_width"}'
        values: 1x40
      - series: 'gputally_gpu_weak_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="nvlinks"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="test_wrong"}'
        values: 1x40
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="2",uuid="GPU-2",reason="test_failed"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (gpu, alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []
