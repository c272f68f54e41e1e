rule_files:
  - ../../../packaging/prometheus/recording.yml
evaluation_interval: 1h

tests:
  - name: A month is exact through outages, and for a user who was first seen in one
    interval: 1h
    input_series:
      # One GPU all the time, with an outage of two days in the second month.
      - series: 'gputally_usage_held_seconds_total{instance="a",user="ada"}'
        values: 0+3600x999 _x48 3772800+3600x392
      # Ten hours on another node, all in the first month.
      - series: 'gputally_usage_held_seconds_total{instance="b",user="ada"}'
        values: 0+3600x10 36000x1430
      - series: 'gputally_usage_held_seconds_total{instance="a",user="eve"}'
        values: _x1048 7200x392
      # On a node that was switched off for good.
      - series: 'gputally_usage_held_seconds_total{instance="c",user="ada",mig_profile="1g.10gb"}'
        values: 3600x800 18000x10
      - series: 'gputally_usage_busy_seconds_total{instance="a",user="ada"}'
        values: 0+1800x1440
      - series: 'gputally_usage_energy_joules_total{instance="a",user="ada"}'
        values: 0+360000x1440
    promql_expr_test:
      - expr: usage:gputally_held_gpu_hours:increase30d + 0
        eval_time: 60d
        exp_samples:
          - {labels: '{user="ada"}', value: 720}
          - {labels: '{user="eve"}', value: 2}
      - expr: usage:gputally_held_mig_hours:increase30d + 0
        eval_time: 60d
        exp_samples: [{labels: '{user="ada",mig_profile="1g.10gb"}', value: 4}]
      - expr: usage:gputally_busy_gpu_hours:increase30d + 0
        eval_time: 60d
        exp_samples: [{labels: '{user="ada"}', value: 360}]
      - expr: usage:gputally_energy_kwh:increase30d + 0
        eval_time: 60d
        exp_samples: [{labels: '{user="ada"}', value: 72}]
