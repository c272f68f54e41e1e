# Recording rules for gputally. docs/alerts.md describes them; no alert or dashboard needs them.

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

  # The query of docs/billing.md. It runs on one sample an hour, since two months of raw samples
  # are too many to read every hour.
  - name: gputally-billing
    interval: 1h
    rules:
      - record: instance:gputally_usage_held_seconds:max1h
        expr: max_over_time(gputally_usage_held_seconds_total[1h])

      - record: instance:gputally_usage_busy_seconds:max1h
        expr: max_over_time(gputally_usage_busy_seconds_total[1h])

      - record: instance:gputally_usage_energy_joules:max1h
        expr: max_over_time(gputally_usage_energy_joules_total[1h])

      - record: usage:gputally_held_gpu_hours:increase30d
        expr: |
          sum without (instance) (
            max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile=""}[30d])
              - (
                max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile=""}[30d] offset 30d)
                  or 0 * max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile=""}[30d])
              )
          ) / 3600

      - record: usage:gputally_held_mig_hours:increase30d
        expr: |
          sum without (instance) (
            max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile!=""}[30d])
              - (
                max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile!=""}[30d] offset 30d)
                  or 0 * max_over_time(instance:gputally_usage_held_seconds:max1h{mig_profile!=""}[30d])
              )
          ) / 3600

      - record: usage:gputally_busy_gpu_hours:increase30d
        expr: |
          sum without (instance) (
            max_over_time(instance:gputally_usage_busy_seconds:max1h[30d])
              - (
                max_over_time(instance:gputally_usage_busy_seconds:max1h[30d] offset 30d)
                  or 0 * max_over_time(instance:gputally_usage_busy_seconds:max1h[30d])
              )
          ) / 3600

      - record: usage:gputally_energy_kwh:increase30d
        expr: |
          sum without (instance) (
            max_over_time(instance:gputally_usage_energy_joules:max1h[30d])
              - (
                max_over_time(instance:gputally_usage_energy_joules:max1h[30d] offset 30d)
                  or 0 * max_over_time(instance:gputally_usage_energy_joules:max1h[30d])
              )
          ) / 3.6e6
