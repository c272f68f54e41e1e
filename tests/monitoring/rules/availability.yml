rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: An exporter that stays down pages, and other jobs do not
    interval: 1m
    input_series:
      - series: 'up{job="gputally",instance="a"}'
        values: 1 0x10
      - series: 'up{job="node",instance="a"}'
        values: 0x11
    alert_rule_test:
      - {eval_time: 5m, alertname: GputallyExporterDown, exp_alerts: []}
      - eval_time: 6m
        alertname: GputallyExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "Prometheus cannot scrape gputally on a."
              runbook: docs/alerts.md#gputallyexporterdown

  - name: A driver that hangs and crashes by turns pages once, not once for each GPU
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 0x10
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 1x10
      - series: 'gputally_driver_status{job="gputally",instance="a",status="hung"}'
        values: 1 1 1 stale
      - series: 'gputally_driver_status{job="gputally",instance="a",status="crashed"}'
        values: _ _ _ 1x7
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyDriverDown, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyDriverDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "The NVIDIA driver on a does not answer (crashed)."
              runbook: docs/alerts.md#gputallydriverdown
      - {eval_time: 10m, alertname: GputallyGpuDown, exp_alerts: []}

  - name: A paused driver does not page, even while a GPU is off the bus
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1 0x30
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 2 2 1x29
      - series: 'gputally_driver_status{job="gputally",instance="a",status="paused"}'
        values: _ 1x30
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 1 0x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="down"}'
        values: _ 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: GputallyDriverDown, exp_alerts: []}
      - {eval_time: 30m, alertname: GputallyGpuDown, exp_alerts: []}
      - {eval_time: 30m, alertname: GputallyGpuMissing, exp_alerts: []}
      - {eval_time: 30m, alertname: GputallyGpuUnhealthy, exp_alerts: []}

  - name: A driver that is left asleep does not page
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 0x10
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 1x10
      - series: 'gputally_driver_status{job="gputally",instance="a",status="asleep"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyDriverDown, exp_alerts: []}

  - name: A node without GPUs needs no driver
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 0x10
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 0x10
      - series: 'gputally_driver_status{job="gputally",instance="a",status="no_library"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyDriverDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyGpuMissing, exp_alerts: []}

  - name: A login node that runs the daemon raises no alert at all
    interval: 1m
    input_series:
      - series: 'up{job="gputally",instance="login"}'
        values: 1x70
      - series: 'gputally_driver_up{job="gputally",instance="login"}'
        values: 0x70
      - series: 'gputally_pci_gpus{job="gputally",instance="login"}'
        values: 0x70
      - series: 'gputally_driver_status{job="gputally",instance="login",status="no_library"}'
        values: 1x70
      - series: 'gputally_cuda_error_info{job="gputally",instance="login",error="cudaErrorInsufficientDriver"}'
        values: 1x70
      - series: 'gputally_source_up{job="gputally",instance="login",source="nvml"}'
        values: 0x70
      - series: 'gputally_source_up{job="gputally",instance="login",source="cuda"}'
        values: 0x70
      - series: 'gputally_source_up{job="gputally",instance="login",source="slurm"}'
        values: 1x70
      - series: 'gputally_source_up{job="gputally",instance="login",source="state"}'
        values: 1x70
      - series: 'gputally_health_record_in_doubt{job="gputally",instance="login",reason="lost"}'
        values: 0x70
      - series: 'gputally_record_start_timestamp_seconds{job="gputally",instance="login",record="1",cause="new_store"}'
        values: 0x70
      - series: 'gputally_names_withheld{job="gputally",instance="login"}'
        values: 1x70
      - series: 'gputally_host_memory_physical_bytes{job="gputally",instance="login"}'
        values: 1000x70
      - series: 'gputally_host_memory_available_bytes{job="gputally",instance="login"}'
        values: 100x70
      - series: 'gputally_host_memory_usable_bytes{job="gputally",instance="login"}'
        values: 1000x70
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[70m])', eval_time: 70m, exp_samples: []}

  - name: A node whose only GPU has left the bus still does
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1 0x10
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 1 0x10
      - series: 'gputally_driver_status{job="gputally",instance="a",status="error"}'
        values: _ 1x10
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="missing"}'
        values: _ 1x10
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 1 0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: GputallyDriverDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "The NVIDIA driver on a does not answer (error)."
              runbook: docs/alerts.md#gputallydriverdown
      - eval_time: 10m
        alertname: GputallyGpuMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "a is missing 1 of its GPUs."
              runbook: docs/alerts.md#gputallygpumissing

  - name: Only the GPU that stays silent is down
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1x10
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 1 0x9
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 1 1 1 1 0 1x5
    alert_rule_test:
      - {eval_time: 2m, alertname: GputallyGpuDown, exp_alerts: []}
      - eval_time: 4m
        alertname: GputallyGpuDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "GPU 0 on a does not answer."
              runbook: docs/alerts.md#gputallygpudown

  - name: GPUs that the driver never listed are missing
    interval: 1m
    input_series:
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 8x20
      - series: 'gputally_driver_gpus{job="gputally",instance="a"}'
        values: 6x9 8x10
    alert_rule_test:
      - eval_time: 5m
        alertname: GputallyGpuMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "a is missing 2 of its GPUs."
              runbook: docs/alerts.md#gputallygpumissing
      - {eval_time: 10m, alertname: GputallyGpuMissing, exp_alerts: []}

  - name: A missing GPU alerts once, and until it is forgotten
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1x30
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 2 1x29
      - series: 'gputally_driver_gpus{job="gputally",instance="a"}'
        values: 2 1x29
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 1 0x9 stale
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="missing"}'
        values: _ 1x9 stale
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="1",uuid="GPU-1",reason="down"}'
        values: _ 1x9 stale
    alert_rule_test:
      - eval_time: 10m
        alertname: GputallyGpuMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "a is missing 1 of its GPUs."
              runbook: docs/alerts.md#gputallygpumissing
      - {eval_time: 10m, alertname: GputallyGpuDown, exp_alerts: []}
      - {eval_time: 10m, alertname: GputallyGpuUnhealthy, exp_alerts: []}
      - {eval_time: 11m, alertname: GputallyGpuMissing, exp_alerts: []}

  - name: A GPU that is skipped or given to a virtual machine is not missing
    interval: 1m
    input_series:
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 8 7x29
      - series: 'gputally_driver_gpus{job="gputally",instance="a"}'
        values: 8 7x29
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyGpuMissing, exp_alerts: []}

  - name: A GPU that never told its UUID is missing too
    interval: 1m
    input_series:
      - series: 'gputally_driver_up{job="gputally",instance="a"}'
        values: 1x30
      - series: 'gputally_pci_gpus{job="gputally",instance="a"}'
        values: 4x30
      - series: 'gputally_driver_gpus{job="gputally",instance="a"}'
        values: 3x30
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="3"}'
        values: 0x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="3",reason="down"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="3",reason="missing"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: GputallyGpuMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a}
            exp_annotations:
              summary: "a is missing 1 of its GPUs."
              runbook: docs/alerts.md#gputallygpumissing
      - {eval_time: 10m, alertname: GputallyGpuDown, exp_alerts: []}

  - name: Lasting blindness to a part warns, and a moment of it does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_up{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 1x30
      - series: 'gputally_gpu_unreadable{job="gputally",instance="a",gpu="0",uuid="GPU-0",part="mig"}'
        values: 1x30
      - series: 'gputally_gpu_unreadable{job="gputally",instance="a",gpu="0",uuid="GPU-0",part="processes"}'
        values: 0x10 1x5 0x13
    alert_rule_test:
      - {eval_time: 14m, alertname: GputallyGpuUnreadable, exp_alerts: []}
      - eval_time: 15m
        alertname: GputallyGpuUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, part: mig}
            exp_annotations:
              summary: "gputally cannot read a part of GPU 0 on a: mig."
              runbook: docs/alerts.md#gputallygpuunreadable

  - name: An unusable store warns, and a kernel log that cannot be read does not
    interval: 1m
    input_series:
      - series: 'gputally_source_up{job="gputally",instance="a",source="state"}'
        values: 0x30
      - series: 'gputally_source_up{job="gputally",instance="a",source="kernel_log"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: GputallyStoreUnusable, exp_alerts: []}
      - eval_time: 10m
        alertname: GputallyStoreUnusable
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, source: state}
            exp_annotations:
              summary: "gputally on a cannot use its store, so a restart would forget faults."
              runbook: docs/alerts.md#gputallystoreunusable

  - name: A record that is unreadable or has lost faults alerts, and a handover does not
    interval: 1m
    input_series:
      - series: 'gputally_health_record_in_doubt{job="gputally",instance="a",reason="unreadable"}'
        values: 1x10 0x5
      - series: 'gputally_health_record_in_doubt{job="gputally",instance="b",reason="lost"}'
        values: 1x10 0x5
      - series: 'gputally_health_record_in_doubt{job="gputally",instance="c",reason="unreadable"}'
        values: 1 1 0x13
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyRecordInDoubt, exp_alerts: []}
      - eval_time: 5m
        alertname: GputallyRecordInDoubt
        exp_alerts:
          - exp_labels: {severity: critical, job: gputally, instance: a, reason: unreadable}
            exp_annotations:
              summary: "gputally on a cannot tell whether the node is fit: its record of faults is unreadable."
              runbook: docs/alerts.md#gputallyrecordindoubt
          - exp_labels: {severity: critical, job: gputally, instance: b, reason: lost}
            exp_annotations:
              summary: "gputally on b cannot tell whether the node is fit: its record of faults is lost."
              runbook: docs/alerts.md#gputallyrecordindoubt
      - {eval_time: 12m, alertname: GputallyRecordInDoubt, exp_alerts: []}

  - name: A store that was salvaged warns for a day, and a restore or a new store does not
    interval: 1m
    input_series:
      - series: 'gputally_record_start_timestamp_seconds{job="gputally",instance="a",record="1",cause="new_store"}'
        values: 0x4 stale
      - series: 'gputally_record_start_timestamp_seconds{job="gputally",instance="a",record="2",cause="salvage"}'
        values: _x5 -85800x10  # A day before the tenth minute.
      - series: 'gputally_record_start_timestamp_seconds{job="gputally",instance="b",record="3",cause="restore"}'
        values: 0x15
    alert_rule_test:
      - {eval_time: 4m, alertname: GputallyUsageLost, exp_alerts: []}
      - eval_time: 9m
        alertname: GputallyUsageLost
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, record: "2", cause: salvage}
            exp_annotations:
              summary: "The store on a may have lost usage (salvage); its reports name the gap."
              runbook: docs/alerts.md#gputallyusagelost
      - {eval_time: 10m, alertname: GputallyUsageLost, exp_alerts: []}

  - name: Allocations that stay unknown warn, and a restart of the kubelet does not
    interval: 1m
    input_series:
      - series: 'gputally_source_up{job="gputally",instance="a",source="slurm"}'
        values: 0x30
      - series: 'gputally_source_up{job="gputally",instance="b",source="job_map"}'
        values: 0x5 1x25
    alert_rule_test:
      - {eval_time: 14m, alertname: GputallyAllocationsUnknown, exp_alerts: []}
      - eval_time: 20m
        alertname: GputallyAllocationsUnknown
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, source: slurm}
            exp_annotations:
              summary: "gputally on a cannot tell from slurm who was given each GPU."
              runbook: docs/alerts.md#gputallyallocationsunknown
