# dashboards_test.cc gives this to promtool with the recording rules, and with each panel's first
# query for 2026-11 in place of its title.
evaluation_interval: 1h

tests:
  - name: Nodes that came and went are billed once, and are no sign of a short bill
    interval: 1h
    input_series:
      - {series: 'gputally_driver_gpus{instance="a"}', values: 8x10}
      - {series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-10"}', values: -2678400x10}
      - {series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-11"}', values: 0x10}
      - series: 'gputally_month_state_timestamp_seconds{instance="a",month="2026-11",record="a",state="held"}'
        values: 0+3600x10
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-10",record="a",line="202610.1",user="ada",account="physics",model="H100"}'
        values: 360000x10
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+3600x10
      - series: 'gputally_month_busy_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+1800x10
      - series: 'gputally_month_energy_joules_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+1080000x10
      - series: 'gputally_month_energy_joules_total{instance="a",month="2026-11",record="a",line="202611.2.idle",model="H100"}'
        values: 0+360000x10
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.3",namespace="ml",model="H100",mig_profile="1g.10gb"}'
        values: 0+25200x10
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.4",namespace="ml",model="H100"}'
        values: 14400x10
      # Forgotten in the last hour.
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.5",user="eve",account="physics",model="H100"}'
        values: 3600x9
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.5",account="physics",model="H100"}'
        values: _x10 3600
      # It left after its job had ended.
      - {series: 'gputally_driver_gpus{instance="b"}', values: 8x3}
      - {series: 'gputally_month_start_timestamp_seconds{instance="b",month="2026-11"}', values: 0x3}
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="held"}'
        values: 0+3600x2
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="settled"}'
        values: _x3 10800
      - series: 'gputally_month_held_seconds_total{instance="b",month="2026-11",record="b",line="202611.1",user="ada",account="maths",model="A100"}'
        values: 0 3600 7200 7200
      - {series: 'gputally_names_withheld{instance="login"}', values: 1x10}
    promql_expr_test:
      - {expr: GPU-hours held, eval_time: 10h, exp_samples: [{labels: '{}', value: 17}]}
      - {expr: GPU-hours busy, eval_time: 10h, exp_samples: [{labels: '{}', value: 5}]}
      - {expr: GPU-hours idle, eval_time: 10h, exp_samples: [{labels: '{}', value: 12}]}
      - {expr: Energy, eval_time: 10h, exp_samples: [{labels: '{}', value: 3}]}
      - {expr: Idle energy, eval_time: 10h, exp_samples: [{labels: '{}', value: 1}]}
      - expr: By account
        eval_time: 10h
        exp_samples: [{labels: '{account="physics"}', value: 11}, {labels: '{account="maths"}', value: 2}]
      - {expr: By namespace, eval_time: 10h, exp_samples: [{labels: '{namespace="ml"}', value: 4}]}
      - expr: By user
        eval_time: 10h
        exp_samples: [{labels: '{user="ada"}', value: 12}, {labels: '{}', value: 1}]
      - expr: By model
        eval_time: 10h
        exp_samples: [{labels: '{model="H100"}', value: 15}, {labels: '{model="A100"}', value: 2}]
      - expr: MIG instances, by profile
        eval_time: 10h
        exp_samples: [{labels: '{mig_profile="1g.10gb",model="H100",namespace="ml"}', value: 70}]
      - {expr: What the bill may lack, eval_time: 10h, exp_samples: []}

  - name: Each sign of a short bill has a row
    interval: 1h
    input_series:
      - {series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-11"}', values: -86400x10}
      - {series: 'gputally_month_start_timestamp_seconds{instance="b",month="2026-11"}', values: -82800x2}
      - {series: 'gputally_month_pending_seconds{instance="a",month="2026-11",record="a"}', values: 60x10}
      - series: 'gputally_month_state_timestamp_seconds{instance="a",month="2026-11",record="a",state="pending"}'
        values: 0+3600x10
      - {series: 'gputally_month_missing_seconds{instance="b",month="2026-11",record="b"}', values: 60x2}
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="settled"}'
        values: 0+3600x2
      - series: 'gputally_month_state_timestamp_seconds{instance="c",month="2026-11",record="c",state="held"}'
        values: 0+3600x2
      - series: 'gputally_month_state_timestamp_seconds{instance="d",month="2026-11",record="d",state="pending"}'
        values: 0+3600x9
      - {series: 'gputally_names_withheld{instance="e"}', values: 1x10}
      - {series: 'gputally_gpu_up{instance="e",gpu="0"}', values: 1x10}
      - {series: 'gputally_driver_gpus{instance="e"}', values: 1x10}
      - {series: 'gputally_driver_gpus{instance="f"}', values: 8x2}
    promql_expr_test:
      - expr: What the bill may lack
        eval_time: 10h
        exp_samples:
          - {labels: '{instance="a",problem="Time is pending"}', value: 1}
          - {labels: '{instance="b",problem="Time may be missing"}', value: 1}
          - {labels: '{instance="c",problem="Last seen while a GPU was held"}', value: 1}
          - {labels: '{instance="d",problem="Last seen while time was pending"}', value: 1}
          - {labels: '{instance="e",problem="Names are withheld"}', value: 1}
          - {labels: '{instance="f",problem="Has GPUs, but gave no totals"}', value: 1}
          - {labels: '{problem="The month begins at different times"}', value: 1}
          - {labels: '{problem="The recording rules do not cover the month"}', value: 1}
