# Recording rules for gputally. docs/alerts.md describes them. Bills need the group gputally-billing;
# no alert needs any.

groups:
  - name: gputally-busy
    rules:
      # A GPU that was not observed has no ratio, rather than NaN.
      - record: gpu:gputally_busy:ratio_rate5m
        expr: |
          rate(gputally_gpu_busy_seconds_total[5m])
            / (rate(gputally_gpu_observed_seconds_total[5m]) > 0)

      - record: instance:gputally_busy:ratio_rate5m
        expr: |
          sum without (gpu, uuid) (rate(gputally_gpu_busy_seconds_total[5m]))
            / (sum without (gpu, uuid) (rate(gputally_gpu_observed_seconds_total[5m])) > 0)

      - record: job:gputally_busy:ratio_rate5m
        expr: |
          sum without (instance, gpu, uuid) (rate(gputally_gpu_busy_seconds_total[5m]))
            / (sum without (instance, gpu, uuid) (rate(gputally_gpu_observed_seconds_total[5m])) > 0)

  # A new owner's counters read 0 for owners.settle and then catch up in one step. A window of a
  # few minutes would show that as a dip and a spike; an hour takes in both.
  - name: gputally-usage
    interval: 1m
    rules:
      - record: owner:gputally_held_gpu_hours:increase1h
        expr: |
          sum without (instance, gpu, uuid) (
            increase(gputally_owner_held_seconds_total{mig_instance=""}[1h])
          ) / 3600

      # Kept apart, since an hour on one of seven instances is not an hour of a GPU.
      - record: owner:gputally_held_mig_hours:increase1h
        expr: |
          sum without (instance, gpu, uuid, mig_instance) (
            increase(gputally_owner_held_seconds_total{mig_instance!=""}[1h])
          ) / 3600

      - record: owner:gputally_busy_gpu_hours:increase1h
        expr: |
          sum without (instance, gpu, uuid) (increase(gputally_owner_busy_seconds_total[1h])) / 3600

      # On a shared GPU an owner can be busy for longer than its share of the held time.
      - record: owner:gputally_idle_gpu_hours:increase1h
        expr: |
          sum without (instance, gpu, uuid) (
            clamp_min(
              increase(gputally_owner_held_seconds_total[1h])
                - increase(gputally_owner_busy_seconds_total[1h]),
              0
            )
          ) / 3600

      - record: owner:gputally_energy_kwh:increase1h
        expr: |
          sum without (instance, gpu, uuid) (increase(gputally_owner_energy_joules_total[1h])) / 3.6e6

  # Each month's bill. These rules read their own output, so they keep a node that left before the
  # retention began, for as long as any node exports that month. See docs/billing.md.
  - name: gputally-billing
    interval: 1h
    rules:
      # Since when these rules have run, with no break over 15 days. Outside Prometheus's retention,
      # a month is complete only if they ran all through it.
      - record: gputally:month_rules_since_timestamp_seconds
        expr: min(min_over_time(gputally:month_rules_since_timestamp_seconds[15d])) or vector(time())

      # The rules below end with this one. While no node is scraped, a month stays for as long as one
      # would export it. Otherwise the first hour after an outage would lack the nodes that had left.
      - record: month:gputally_exported:group
        expr: |
          group by (month) (
            last_over_time(gputally_month_start_timestamp_seconds[2h])
              or (
                min_over_time(month:gputally_start_timestamp_seconds:min[15d]) > time() - 92 * 86400
                  unless on () last_over_time(gputally_month_start_timestamp_seconds[2h])
              )
          )

      # One series for each total, whatever names and instances it has had. Of equal values the first
      # wins, so a name that was erased stays away.
      - record: month:gputally_held_seconds:max
        expr: |
          max by (month, record, line, user, account, namespace, model, mig_profile) (
            topk by (record, line) (1,
              max_over_time(gputally_month_held_seconds_total{user="", namespace=""}[2h])
                or max_over_time(month:gputally_held_seconds:max{user="", namespace=""}[15d])
                or max_over_time(gputally_month_held_seconds_total[2h])
                or max_over_time(month:gputally_held_seconds:max[15d])
            )
          )
            and on (month) month:gputally_exported:group

      - record: month:gputally_busy_seconds:max
        expr: |
          max by (month, record, line, user, account, namespace, model, mig_profile) (
            topk by (record, line) (1,
              max_over_time(gputally_month_busy_seconds_total{user="", namespace=""}[2h])
                or max_over_time(month:gputally_busy_seconds:max{user="", namespace=""}[15d])
                or max_over_time(gputally_month_busy_seconds_total[2h])
                or max_over_time(month:gputally_busy_seconds:max[15d])
            )
          )
            and on (month) month:gputally_exported:group

      - record: month:gputally_energy_joules:max
        expr: |
          max by (month, record, line, user, account, namespace, model, mig_profile) (
            topk by (record, line) (1,
              max_over_time(gputally_month_energy_joules_total{user="", namespace=""}[2h])
                or max_over_time(month:gputally_energy_joules:max{user="", namespace=""}[15d])
                or max_over_time(gputally_month_energy_joules_total[2h])
                or max_over_time(month:gputally_energy_joules:max[15d])
            )
          )
            and on (month) month:gputally_exported:group

      # The rest tell `gputally report` whether a month is complete. This one has each record's last
      # state, with its instance as `node`.
      - record: month:gputally_state_timestamp_seconds:max
        expr: |
          max by (month, record, state, node) (
            topk by (month, record) (1,
              label_replace(
                max_over_time(gputally_month_state_timestamp_seconds[2h]), "node", "$1", "instance", "(.*)"
              )
                or max_over_time(month:gputally_state_timestamp_seconds:max[15d])
            )
          )
            and on (month) month:gputally_exported:group

      # The most held time that each record has reported missing.
      - record: month:gputally_missing_seconds:max
        expr: |
          max by (month, record) (
            max_over_time(gputally_month_missing_seconds[2h])
              or max_over_time(month:gputally_missing_seconds:max[15d])
          )
            and on (month) month:gputally_exported:group

      # When the month began, on the first node and on the last.
      - record: month:gputally_start_timestamp_seconds:min
        expr: |
          min by (month) (
            min_over_time(gputally_month_start_timestamp_seconds[2h])
              or min_over_time(month:gputally_start_timestamp_seconds:min[15d])
          )
            and on (month) month:gputally_exported:group

      - record: month:gputally_start_timestamp_seconds:max
        expr: |
          max by (month) (
            max_over_time(gputally_month_start_timestamp_seconds[2h])
              or max_over_time(month:gputally_start_timestamp_seconds:max[15d])
          )
            and on (month) month:gputally_exported:group

      # When each node was last seen with GPUs, and with totals. Both are kept for 100 days.
      - record: instance:gputally_has_gpus_timestamp_seconds:max
        expr: |
          group by (instance) (max_over_time(gputally_driver_gpus[2h]) > 0) * time()
            or max by (instance) (max_over_time(instance:gputally_has_gpus_timestamp_seconds:max[15d]))
              > time() - 100 * 86400

      - record: instance:gputally_has_totals_timestamp_seconds:max
        expr: |
          group by (instance) (last_over_time(gputally_month_start_timestamp_seconds[2h])) * time()
            or max by (instance) (max_over_time(instance:gputally_has_totals_timestamp_seconds:max[15d]))
              > time() - 100 * 86400
