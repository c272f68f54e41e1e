rule_files:
  - ../../../packaging/prometheus/recording.yml
# As if Prometheus were down in between.
evaluation_interval: 48h

tests:
  - name: Rules that run before the first scrape after an outage still have the bill and its evidence
    interval: 1h
    input_series:
      - series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-11"}'
        values: -86400 _x95 -86400
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 86400 _x95 432000
      # It left during the outage.
      - series: 'gputally_month_held_seconds_total{instance="b",month="2026-11",record="b",line="202611.1",user="bob"}'
        values: "18000"
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="held"}'
        values: "0"
    promql_expr_test:
      - expr: sum by (user) (month:gputally_held_seconds:max) / 3600
        eval_time: 48h
        exp_samples: [{labels: '{user="ada"}', value: 24}, {labels: '{user="bob"}', value: 5}]
      - expr: group by (node, state) (month:gputally_state_timestamp_seconds:max)
        eval_time: 48h
        exp_samples: [{labels: '{node="b",state="held"}', value: 1}]
      - expr: sum by (user) (month:gputally_held_seconds:max) / 3600
        eval_time: 96h
        exp_samples: [{labels: '{user="ada"}', value: 120}, {labels: '{user="bob"}', value: 5}]
