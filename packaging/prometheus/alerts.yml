# Alerts for gputally. docs/alerts.md has a runbook entry for each.

groups:
  - name: gputally-availability
    rules:
      - alert: GputallyExporterDown
        expr: up{job=~".*gputally.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape gputally on {{ $labels.instance }}."
          runbook: docs/alerts.md#gputallyexporterdown

      # The status is not a label: a driver that hangs and crashes by turns would restart the clock.
      # A node that has never had a GPU needs no driver.
      - alert: GputallyDriverDown
        expr: |
          gputally_driver_up == 0
            unless ignoring (status) gputally_driver_status{status=~"paused|asleep"}
            unless (gputally_pci_gpus == 0 unless ignoring (gpu, uuid) gputally_gpu_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            The NVIDIA driver on {{ $labels.instance }} does not answer
            {{- range printf "gputally_driver_status{job=%q,instance=%q}" $labels.job $labels.instance | query }}
            ({{ .Labels.status }}){{ end }}.
          runbook: docs/alerts.md#gputallydriverdown

      # Every GPU is down while the driver is down or paused.
      - alert: GputallyGpuDown
        expr: |
          gputally_gpu_up == 0
            and ignoring (gpu, uuid) gputally_driver_up == 1
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"missing|xid"}
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} does not answer."
          runbook: docs/alerts.md#gputallygpudown

      # The exporter knows which GPUs were skipped, given away or forgotten, and the past of
      # gputally_pci_gpus does not. A GPU that fell off the bus with an Xid has that alert.
      - alert: GputallyGpuMissing
        expr: |
          (
            count without (gpu, uuid, reason) (
              gputally_gpu_unhealthy_reason{reason="missing"}
                unless ignoring (reason) gputally_gpu_unhealthy_reason{reason="xid"}
            )
              or (
                gputally_pci_gpus - gputally_driver_gpus > 0
                  unless ignoring (gpu, uuid, reason) gputally_gpu_unhealthy_reason{reason="missing"}
              )
          )
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is missing {{ $value }} of its GPUs."
          runbook: docs/alerts.md#gputallygpumissing

      - alert: GputallyGpuUnreadable
        expr: |
          gputally_gpu_unreadable == 1
            and ignoring (part) gputally_gpu_up == 1
            unless ignoring (part, reason) gputally_gpu_unhealthy_reason{reason="failing_calls"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "gputally cannot read a part of GPU {{ $labels.gpu }} on {{ $labels.instance }}: {{ $labels.part }}."
          runbook: docs/alerts.md#gputallygpuunreadable

      - alert: GputallyStoreUnusable
        expr: gputally_source_up{source="state"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "gputally on {{ $labels.instance }} cannot use its store, so a restart would forget faults."
          runbook: docs/alerts.md#gputallystoreunusable

      - alert: GputallyRecordInDoubt
        expr: gputally_health_record_in_doubt == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "gputally on {{ $labels.instance }} cannot tell whether the node is fit: its record of faults is {{ $labels.reason }}."
          runbook: docs/alerts.md#gputallyrecordindoubt

      - alert: GputallyUsageLost
        expr: >-
          time() - max_over_time(gputally_record_start_timestamp_seconds{cause=~"salvage|older_copy|removed|copied"}[1d])
          < 86400
        labels:
          severity: warning
        annotations:
          summary: "The store on {{ $labels.instance }} may have lost usage ({{ $labels.cause }}); its reports name the gap."
          runbook: docs/alerts.md#gputallyusagelost

      - alert: GputallyAllocationsUnknown
        expr: gputally_source_up{source=~"slurm|job_map"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "gputally on {{ $labels.instance }} cannot tell from {{ $labels.source }} who was given each GPU."
          runbook: docs/alerts.md#gputallyallocationsunknown

      # Only a node that has GPUs and owners.enabled counts processes. Any other has no names.
      - alert: GputallyNamesWithheld
        expr: gputally_names_withheld == 1 and ignoring (gpu, uuid) gputally_gpu_processes
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "gputally on {{ $labels.instance }} does not trust Prometheus, so its owners and usage are missing."
          runbook: docs/alerts.md#gputallynameswithheld

  # The exporter's verdicts, not increase() of its counters: that misses a first event, and ends
  # the alert while the GPU is still unfit. One fault often gives several reasons; `unless` leaves the
  # alert of the one that says most.
  - name: gputally-hardware
    rules:
      - alert: GputallyHardwareXid
        expr: |
          gputally_gpu_unhealthy_reason{reason="xid"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"ecc_uncorrected|remap_failed|test_wrong"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} reported a hardware fault. Its Xids:
            {{- range printf "sort_desc(gputally_gpu_xid_last_timestamp_seconds{job=%q,uuid=%q})" $labels.job $labels.uuid | query }}
            {{ .Labels.xid }}{{ end }}.
          runbook: docs/alerts.md#gputallyhardwarexid

      - alert: GputallyUncorrectableEcc
        expr: |
          gputally_gpu_unhealthy_reason{reason="ecc_uncorrected"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"remap_failed|test_wrong"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} had an uncorrectable memory error."
          runbook: docs/alerts.md#gputallyuncorrectableecc

      - alert: GputallyRemapFailed
        expr: |
          gputally_gpu_unhealthy_reason{reason="remap_failed"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} could not replace bad memory."
          runbook: docs/alerts.md#gputallyremapfailed

      - alert: GputallyRemapPending
        expr: |
          gputally_gpu_unhealthy_reason{reason=~"remap_pending|retirement_pending"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"xid|ecc_uncorrected|remap_failed|test_wrong"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} needs a reset to replace bad memory."
          runbook: docs/alerts.md#gputallyremappending

      - alert: GputallySramThreshold
        expr: |
          gputally_gpu_unhealthy_reason{reason="sram_threshold"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} has had too many errors in its on-chip memory."
          runbook: docs/alerts.md#gputallysramthreshold

      # A wrong answer outranks the faults that a reset cures: their remedy ends with clear-fault,
      # which would end it unseen. A hang is only a symptom of them.
      - alert: GputallyTestFailed
        expr: |
          (
            gputally_gpu_unhealthy_reason{reason="test_wrong"}
              or gputally_gpu_unhealthy_reason{reason="test_failed"}
                unless ignoring (reason) gputally_gpu_unhealthy_reason{
                  reason=~"test_wrong|down|missing|xid|ecc_uncorrected"
                }
          )
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"remap_failed|sram_threshold"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }}
            {{ if eq $labels.reason "test_wrong" }}gave a wrong answer{{ else }}hung or was far too slow{{ end }}
            in a test.
          runbook: docs/alerts.md#gputallytestfailed

      - alert: GputallyGpuFailing
        expr: |
          gputally_gpu_unhealthy_reason{reason="failing_calls"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"down|xid"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} fails some of the driver's calls."
          runbook: docs/alerts.md#gputallygpufailing

      # This and the next two strike many GPUs at once, so each alerts once for the node.
      - alert: GputallyNvswitchFatal
        expr: |
          count without (gpu, uuid, reason) (gputally_gpu_unhealthy_reason{reason="sxid"})
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: critical
        annotations:
          summary: "An NVSwitch on {{ $labels.instance }} reported a fatal error."
          runbook: docs/alerts.md#gputallynvswitchfatal

      # The fabric, CUDA and the links get 5 minutes to come up after a boot.
      - alert: GputallyFabricDown
        expr: |
          count without (gpu, uuid, reason) (gputally_gpu_unhealthy_reason{reason="fabric"})
            unless ignoring (gpu, uuid, reason) gputally_gpu_unhealthy_reason{reason="sxid"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} of the GPUs on {{ $labels.instance }} cannot use the NVLink fabric."
          runbook: docs/alerts.md#gputallyfabricdown

      - alert: GputallyCudaDown
        expr: |
          count without (gpu, uuid, reason) (gputally_gpu_unhealthy_reason{reason="cuda"})
            unless ignoring (gpu, uuid, reason) gputally_gpu_unhealthy_reason{reason=~"sxid|fabric"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "CUDA cannot start on {{ $labels.instance }}."
          runbook: docs/alerts.md#gputallycudadown

      - alert: GputallyNvlinkLost
        expr: |
          gputally_gpu_unhealthy_reason{reason="nvlink_lost"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"down|xid|sxid|fabric"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} has lost NVLinks."
          runbook: docs/alerts.md#gputallynvlinklost

      - alert: GputallyGpuDrained
        expr: |
          gputally_gpu_unhealthy_reason{reason="drained"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        labels:
          severity: info
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} was taken out of service."
          runbook: docs/alerts.md#gputallygpudrained

      # Every reason that has no alert of its own.
      - alert: GputallyGpuUnhealthy
        expr: |
          gputally_gpu_unhealthy_reason{
            reason!~"down|missing|xid|ecc_uncorrected|remap_failed|remap_pending|retirement_pending",
            reason!~"sram_threshold|failing_calls|fabric|nvlink_lost|sxid|cuda|test_wrong|test_failed|drained"
          }
            unless (
              gputally_gpu_unhealthy_reason{reason="recovery_action"}
                and ignoring (reason) gputally_gpu_unhealthy_reason{
                  reason=~"xid|sxid|ecc_uncorrected|remap_failed|remap_pending|retirement_pending"
                }
            )
            unless (
              gputally_gpu_unhealthy_reason{reason=~"recovery_action|hw_thermal|hw_power_brake"}
                and ignoring (reason) gputally_gpu_unhealthy_reason{reason="test_failed"}
                or gputally_gpu_unhealthy_reason{reason="recovery_action"}
                  and ignoring (reason) gputally_gpu_unhealthy_reason{reason="test_wrong"}
            )
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is unhealthy: {{ $labels.reason }}."
          runbook: docs/alerts.md#gputallygpuunhealthy

  - name: gputally-performance
    rules:
      # The gauge stands in where the driver does not time the throttling.
      - alert: GputallyThermalThrottling
        expr: |
          max without (reason) (
            rate(gputally_gpu_throttled_seconds_total{reason=~"sw_thermal|hw_thermal"}[5m])
              or avg_over_time(gputally_gpu_throttled{reason=~"sw_thermal|hw_thermal"}[5m])
          ) > 0.25
            unless on (job, instance, uuid)
              ALERTS{alertname="GputallyGpuUnhealthy", alertstate="firing", reason="hw_thermal"}
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason="test_failed"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Heat slows GPU {{ $labels.gpu }} on {{ $labels.instance }}
            {{ $value | humanizePercentage }} of the time.
          runbook: docs/alerts.md#gputallythermalthrottling

      # An idle GPU slows its links to save power. A board in MIG mode has no busy time. A link
      # may be narrow by design, so the yardsticks are its own past and GPUs of the same name.
      # The exporter's own finding outlasts the load, and the day.
      - alert: GputallyPcieDegraded
        expr: |
          (
            gputally_gpu_pcie_lanes < gputally_gpu_pcie_max_lanes
              and ignoring (name) (
                gputally_gpu_pcie_lanes < max_over_time(gputally_gpu_pcie_lanes[1d])
                  or gputally_gpu_pcie_lanes * ignoring (name, pci_bus_id, minor) group_left (name) gputally_gpu_info
                    < ignoring (gpu, uuid) group_left () max without (gpu, uuid) (
                      gputally_gpu_pcie_lanes * ignoring (name, pci_bus_id, minor) group_left (name) gputally_gpu_info
                    )
              )
            or
            gputally_gpu_pcie_generation < gputally_gpu_pcie_max_generation
              and ignoring (name) (
                gputally_gpu_pcie_generation < max_over_time(gputally_gpu_pcie_generation[1d])
                  or gputally_gpu_pcie_generation * ignoring (name, pci_bus_id, minor) group_left (name) gputally_gpu_info
                    < ignoring (gpu, uuid) group_left () max without (gpu, uuid) (
                      gputally_gpu_pcie_generation * ignoring (name, pci_bus_id, minor) group_left (name) gputally_gpu_info
                    )
              )
          )
            and ignoring (mig_instance) (
              rate(gputally_gpu_busy_seconds_total[5m]) > 0.5
                or rate(gputally_mig_graphics_active_seconds_total[5m]) > 0.5
            )
            or max without (reason) (gputally_gpu_weak_reason{reason=~"pcie_width|pcie_generation"})
              unless ignoring (reason) gputally_gpu_unhealthy_reason{reason!="drained"}
              unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The PCIe link of GPU {{ $labels.gpu }} on {{ $labels.instance }} is narrow or slow under
            load.
          runbook: docs/alerts.md#gputallypciedegraded

      # A link that is not wired up is inactive too, so the yardsticks are the node's other GPUs
      # and the GPU's own past. MIG mode switches off the links of a GPU's neighbours too.
      - alert: GputallyNvlinkDegraded
        expr: |
          (
            (
              sum without (link) (gputally_gpu_nvlink_up)
                < ignoring (gpu, uuid) group_left ()
                  max without (gpu, uuid) (sum without (link) (gputally_gpu_nvlink_up))
                or sum without (link) (gputally_gpu_nvlink_up)
                  < sum without (link) (gputally_gpu_nvlink_up offset 1h)
            )
              unless ignoring (gpu, uuid) gputally_gpu_mig_enabled == 1
              or sum without (type) (rate(gputally_gpu_nvlink_errors_total{type="recovery"}[10m])) > 0
          )
            and rate(gputally_gpu_busy_seconds_total[5m]) > 0.5
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason=~"nvlink_lost|xid|sxid|fabric"}
            or max without (reason) (gputally_gpu_weak_reason{reason="nvlinks"})
              unless ignoring (reason) gputally_gpu_unhealthy_reason{reason!="drained"}
              unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} has NVLinks that are down or failing under
            load.
          runbook: docs/alerts.md#gputallynvlinkdegraded

      # Every weakness but those of links, which have the two alerts above. A fault says more than a
      # weakness, and a cause more than the low clock or the slow test that follows from it.
      - alert: GputallyGpuWeak
        expr: |
          gputally_gpu_weak_reason{reason!~"pcie_width|pcie_generation|nvlinks"}
            unless (
              gputally_gpu_weak_reason{reason="test"}
                and ignoring (reason) gputally_gpu_weak_reason{
                  reason=~"pcie_width|pcie_generation|nvlinks|power_limit|low_clock"
                }
            )
            unless (
              gputally_gpu_weak_reason{reason=~"low_clock|test"}
                and on (job, instance, uuid) ALERTS{alertname="GputallyThermalThrottling", alertstate="firing"}
            )
            unless ignoring (reason) gputally_gpu_unhealthy_reason{reason!="drained"}
            unless ignoring (gpu, uuid, reason, status) gputally_driver_status{status="paused"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is weak: {{ $labels.reason }}."
          runbook: docs/alerts.md#gputallygpuweak

  - name: gputally-use
    rules:
      - alert: GputallyHostMemoryOverBudget
        expr: |
          gputally_host_memory_physical_bytes - gputally_host_memory_available_bytes
            - gputally_host_memory_usable_bytes > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanize1024 }}B more memory than its budget."
          runbook: docs/alerts.md#gputallyhostmemoryoverbudget

      # The owner's gauge and the GPU's own counters. The owner's counters read 0 for owners.settle,
      # which would look idle however hard it worked. Where names are withheld, this and the next
      # go by the GPU's state.
      - alert: GputallyGpuHeldButIdle
        expr: |
          gputally_owner_processes
            and on (job, instance, uuid, mig_instance) (
              rate(gputally_gpu_busy_seconds_total[5m])
                < 0.01 * rate(gputally_gpu_observed_seconds_total[5m])
                or rate(gputally_mig_graphics_active_seconds_total[5m])
                  < 0.01 * rate(gputally_mig_profiled_seconds_total[5m])
            )
            unless on (job, instance, uuid) (
              gputally_gpu_encoder_utilization_ratio > 0 or gputally_gpu_decoder_utilization_ratio > 0
            )
            or max without (state) (gputally_gpu_state{state="held_idle"})
              and ignoring (gpu, uuid) gputally_names_withheld == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ or $labels.pod $labels.user $labels.slurm_job "Someone" }} has held GPU
            {{ $labels.gpu }} on {{ $labels.instance }} for over an hour without using it.
          runbook: docs/alerts.md#gputallygpuheldbutidle

      - alert: GputallyGpuStalled
        expr: |
          rate(gputally_owner_busy_seconds_total[5m]) > 0.1
            and on (job, instance, uuid) gputally_gpu_state{state="stalled"}
            or max without (state) (gputally_gpu_state{state="stalled"})
              and ignoring (gpu, uuid) gputally_names_withheld == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The job {{ with or $labels.slurm_job $labels.pod }}{{ . }} {{ end }}of
            {{ or $labels.namespace $labels.user "someone" }} keeps GPU {{ $labels.gpu }} on
            {{ $labels.instance }} busy but computes nothing.
          runbook: docs/alerts.md#gputallygpustalled

      - alert: GputallyOwnerIdleWithMemory
        expr: gputally_owner_idle_memory_bytes > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ or $labels.pod $labels.user $labels.slurm_job "Someone" }} has held
            {{ $value | humanize1024 }}B on GPU {{ $labels.gpu }} of {{ $labels.instance }} for over
            an hour without working, while another uses it.
          runbook: docs/alerts.md#gputallyowneridlewithmemory
