rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: Sustained heat warns, even if no scrape catches it in the act
    interval: 1m
    input_series:
      - series: 'gputally_gpu_throttled_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sw_thermal"}'
        values: 0+30x30
      - series: 'gputally_gpu_throttled{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sw_thermal"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyThermalThrottling, exp_alerts: []}
      - eval_time: 25m
        alertname: GputallyThermalThrottling
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "Heat slows GPU 0 on a 50% of the time."
              runbook: docs/alerts.md#gputallythermalthrottling

  - name: The gauge serves where the driver keeps no time
    interval: 1m
    input_series:
      - series: 'gputally_gpu_throttled{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="hw_thermal"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: GputallyThermalThrottling
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "Heat slows GPU 0 on a 100% of the time."
              runbook: docs/alerts.md#gputallythermalthrottling

  - name: A power cap and a short hot spell do not warn
    interval: 1m
    input_series:
      - series: 'gputally_gpu_throttled_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sw_power_cap"}'
        values: 0+60x30
      - series: 'gputally_gpu_throttled_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="sw_thermal"}'
        values: 0+60x5 300x24
    alert_rule_test:
      - {eval_time: 17m, alertname: GputallyThermalThrottling, exp_alerts: []}
      - {eval_time: 30m, alertname: GputallyThermalThrottling, exp_alerts: []}

  - name: A link that has narrowed warns under load, and a slow one on an idle GPU does not
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16 8x29
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0x30
      - series: 'gputally_gpu_pcie_generation{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_max_generation{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 5x30
    alert_rule_test:
      - {eval_time: 10m, alertname: GputallyPcieDegraded, exp_alerts: []}
      - eval_time: 25m
        alertname: GputallyPcieDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "The PCIe link of GPU 0 on a is narrow or slow under load."
              runbook: docs/alerts.md#gputallypciedegraded

  - name: A slow link warns when a MIG instance is under load
    interval: 1m
    input_series:
      - series: 'gputally_mig_graphics_active_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="2"}'
        values: 0+57x30
      - series: 'gputally_gpu_pcie_generation{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 5 3x29
      - series: 'gputally_gpu_pcie_max_generation{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 5x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyPcieDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "The PCIe link of GPU 0 on a is narrow or slow under load."
              runbook: docs/alerts.md#gputallypciedegraded

  - name: A GPU with fewer links than its neighbour warns, but only under load
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 1x30
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="1"}'
        values: 0x30
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="1",uuid="GPU-1",link="0"}'
        values: 1x30
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="1",uuid="GPU-1",link="1"}'
        values: 1x30
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="2",uuid="GPU-2",link="0"}'
        values: 0x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="2",uuid="GPU-2"}'
        values: 0x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyNvlinkDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "GPU 0 on a has NVLinks that are down or failing under load."
              runbook: docs/alerts.md#gputallynvlinkdegraded

  - name: A link that was up an hour ago warns
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 1x64 0x25
    alert_rule_test:
      - {eval_time: 64m, alertname: GputallyNvlinkDegraded, exp_alerts: []}
      - eval_time: 85m
        alertname: GputallyNvlinkDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "GPU 0 on a has NVLinks that are down or failing under load."
              runbook: docs/alerts.md#gputallynvlinkdegraded

  - name: A link that a neighbour's MIG mode has switched off does not warn
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 1x64 0x25
      - series: 'gputally_gpu_mig_enabled{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0x64 1x25
    alert_rule_test:
      - {eval_time: 85m, alertname: GputallyNvlinkDegraded, exp_alerts: []}

  - name: A link that keeps recovering warns
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 1x30
      - series: 'gputally_gpu_nvlink_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",type="recovery"}'
        values: 0+1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyNvlinkDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "GPU 0 on a has NVLinks that are down or failing under load."
              runbook: docs/alerts.md#gputallynvlinkdegraded

  - name: Links that were never wired up, and a single recovery, do not warn
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="0"}'
        values: 1x90
      - series: 'gputally_gpu_nvlink_up{job="gputally",instance="a",gpu="0",uuid="GPU-0",link="1"}'
        values: 0x90
      - series: 'gputally_gpu_nvlink_errors_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",type="recovery"}'
        values: 0x9 1x80
    alert_rule_test:
      - {eval_time: 25m, alertname: GputallyNvlinkDegraded, exp_alerts: []}
      - {eval_time: 90m, alertname: GputallyNvlinkDegraded, exp_alerts: []}

  - name: A link that is narrower than its twin's warns
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="0",uuid="GPU-0",pci_bus_id="0000:00:00.0",minor="0",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 8x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="1",uuid="GPU-1",pci_bus_id="0000:01:00.0",minor="1",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 16x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 16x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyPcieDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "The PCIe link of GPU 0 on a is narrow or slow under load."
              runbook: docs/alerts.md#gputallypciedegraded

  - name: A link that is slower than its twin's warns
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="0",uuid="GPU-0",pci_bus_id="0000:00:00.0",minor="0",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_generation{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 3x30
      - series: 'gputally_gpu_pcie_max_generation{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 5x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="1",uuid="GPU-1",pci_bus_id="0000:01:00.0",minor="1",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_generation{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 5x30
      - series: 'gputally_gpu_pcie_max_generation{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 5x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyPcieDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0}
            exp_annotations:
              summary: "The PCIe link of GPU 0 on a is narrow or slow under load."
              runbook: docs/alerts.md#gputallypciedegraded

  - name: Boards that were always x8, or whose slot allows no more, do not warn
    interval: 1m
    input_series:
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="0",uuid="GPU-0",pci_bus_id="0000:00:00.0",minor="0",name="T4"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 8x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 16x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="1",uuid="GPU-1",pci_bus_id="0000:01:00.0",minor="1",name="T4"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 8x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="1",uuid="GPU-1"}'
        values: 16x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="2",uuid="GPU-2"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="2",uuid="GPU-2",pci_bus_id="0000:02:00.0",minor="2",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="2",uuid="GPU-2"}'
        values: 16x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="2",uuid="GPU-2"}'
        values: 16x30
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="3",uuid="GPU-3"}'
        values: 0+57x90
      - series: 'gputally_gpu_info{job="gputally",instance="a",gpu="3",uuid="GPU-3",pci_bus_id="0000:03:00.0",minor="3",name="H100"}'
        values: 1x30
      - series: 'gputally_gpu_pcie_lanes{job="gputally",instance="a",gpu="3",uuid="GPU-3"}'
        values: 8x30
      - series: 'gputally_gpu_pcie_max_lanes{job="gputally",instance="a",gpu="3",uuid="GPU-3"}'
        values: 8x30
    alert_rule_test:
      - {eval_time: 25m, alertname: GputallyPcieDegraded, exp_alerts: []}

  - name: Heat that makes a GPU unhealthy is not reported twice
    interval: 1m
    input_series:
      - series: 'gputally_gpu_throttled{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="hw_thermal"}'
        values: 1x30
      - series: 'gputally_gpu_unhealthy_reason{job="gputally",instance="a",gpu="0",uuid="GPU-0",reason="hw_thermal"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: GputallyGpuUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, reason: hw_thermal}
            exp_annotations:
              summary: "GPU 0 on a is unhealthy: hw_thermal."
              runbook: docs/alerts.md#gputallygpuunhealthy
      - {eval_time: 25m, alertname: GputallyThermalThrottling, exp_alerts: []}
