# Each test's totals are whole hours, and a node's series ends where its values do.
rule_files:
  - ../../../packaging/prometheus/recording.yml
evaluation_interval: 1h

tests:
  - name: A steady node's lines are kept apart by month, payer and profile
    interval: 1h
    input_series:
      - &november
        series: 'gputally_month_start_timestamp_seconds{instance="steady",month="2026-11"}'
        values: 0x420
      - series: 'gputally_month_start_timestamp_seconds{instance="steady",month="2026-10"}'
        values: -2678400x10
      - series: 'gputally_month_held_seconds_total{instance="steady",month="2026-10",record="a",line="202610.1",user="ada",account="physics",model="H100"}'
        values: 360000x10
      - series: 'gputally_month_held_seconds_total{instance="steady",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+3600x10
      - series: 'gputally_month_held_seconds_total{instance="steady",month="2026-11",record="a",line="202611.2",namespace="ml",model="H100",mig_profile="1g.10gb"}'
        values: 0+7200x10
      - series: 'gputally_month_busy_seconds_total{instance="steady",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+1800x10
      - series: 'gputally_month_energy_joules_total{instance="steady",month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
        values: 0+1080000x10
      - series: 'gputally_month_energy_joules_total{instance="steady",month="2026-11",record="a",line="202611.3.idle",model="H100"}'
        values: 0+360000x10
    promql_expr_test:
      - expr: month:gputally_held_seconds:max / 3600
        eval_time: 10h
        exp_samples:
          - labels: '{month="2026-10",record="a",line="202610.1",user="ada",account="physics",model="H100"}'
            value: 100
          - labels: '{month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
            value: 10
          - labels: '{month="2026-11",record="a",line="202611.2",namespace="ml",model="H100",mig_profile="1g.10gb"}'
            value: 20
      - expr: month:gputally_busy_seconds:max / 3600
        eval_time: 10h
        exp_samples:
          - labels: '{month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
            value: 5
      - expr: month:gputally_energy_joules:max / 3.6e6
        eval_time: 10h
        exp_samples:
          - labels: '{month="2026-11",record="a",line="202611.1",user="ada",account="physics",model="H100"}'
            value: 3
          - labels: '{month="2026-11",record="a",line="202611.3.idle",model="H100"}'
            value: 1

  # promtool cannot stop the rules, so only the scrapes fail. See also billing_outage.yml.
  - name: After two days without scrapes, the bill has those days and a node that left before
    interval: 1h
    input_series:
      - series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-11"}'
        values: 0x10 _x48 0x1
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x10 _x48 212400+3600x1
      # First seen after the outage.
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.2",user="eve"}'
        values: _x59 7200x1
      - series: 'gputally_month_held_seconds_total{instance="b",month="2026-11",record="b",line="202611.1",user="bob"}'
        values: 0+3600x5
    promql_expr_test:
      - expr: &hours_by_user sum by (user) (month:gputally_held_seconds:max) / 3600
        eval_time: 60h
        exp_samples:
          - {labels: '{user="ada"}', value: 60}
          - {labels: '{user="eve"}', value: 2}
          - {labels: '{user="bob"}', value: 5}

  - name: While every node is off the bill stays, until the month is too old for any to export
    interval: 1h
    input_series:
      - series: 'gputally_month_start_timestamp_seconds{instance="a",month="2026-11"}'
        values: -7862400x5  # 91 days ago.
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 18000x5
    promql_expr_test:
      - {expr: *hours_by_user, eval_time: 23h, exp_samples: [{labels: '{user="ada"}', value: 5}]}
      - {expr: *hours_by_user, eval_time: 24h, exp_samples: []}

  - name: A renamed node counts once
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_held_seconds_total{instance="old",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x5
      - series: 'gputally_month_held_seconds_total{instance="new",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: _x5 18000+3600x5
    promql_expr_test:
      - {expr: *hours_by_user, eval_time: 5h, exp_samples: [{labels: '{user="ada"}', value: 5}]}
      - {expr: *hours_by_user, eval_time: 6h, exp_samples: [{labels: '{user="ada"}', value: 6}]}
      - {expr: *hours_by_user, eval_time: 10h, exp_samples: [{labels: '{user="ada"}', value: 10}]}

  - name: Both records of a reinstalled node count
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x5
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="b",line="202611.1",user="ada"}'
        values: _x6 0+3600x4
    promql_expr_test:
      - {expr: *hours_by_user, eval_time: 10h, exp_samples: [{labels: '{user="ada"}', value: 9}]}

  - name: A cloned disk's past counts once, and what each copy adds counts too
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x10
      - series: 'gputally_month_held_seconds_total{instance="clone",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: _x4 14400x6
      - series: 'gputally_month_held_seconds_total{instance="clone",month="2026-11",record="b",line="202611.1",user="ada"}'
        values: _x4 0+3600x6
    promql_expr_test:
      - {expr: *hours_by_user, eval_time: 4h, exp_samples: [{labels: '{user="ada"}', value: 4}]}
      - {expr: *hours_by_user, eval_time: 10h, exp_samples: [{labels: '{user="ada"}', value: 16}]}

  - name: A node that is down at the month's end keeps its hours and its last state
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_start_timestamp_seconds{instance="steady",month="2026-12"}'
        values: _x8 28800x4
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x5
      - series: 'gputally_month_state_timestamp_seconds{instance="a",month="2026-11",record="a",state="held"}'
        values: 0+3600x5
    promql_expr_test:
      - {expr: *hours_by_user, eval_time: 12h, exp_samples: [{labels: '{user="ada"}', value: 5}]}
      - expr: &states month:gputally_state_timestamp_seconds:max / 3600
        eval_time: 12h
        exp_samples: [{labels: '{month="2026-11",record="a",node="a",state="held"}', value: 5}]

  # The rules read 15 days back, so by then they have only their own output.
  - name: A node of one day, a restore, a forgotten user and the evidence outlast the retention
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_held_seconds_total{instance="day",month="2026-11",record="d",line="202611.1",user="bob"}'
        values: 0+3600x24
      - series: 'gputally_month_busy_seconds_total{instance="day",month="2026-11",record="d",line="202611.1",user="bob"}'
        values: 0+1800x24
      - series: 'gputally_month_energy_joules_total{instance="day",month="2026-11",record="d",line="202611.1",user="bob"}'
        values: 0+900000x24
      - series: 'gputally_month_state_timestamp_seconds{instance="day",month="2026-11",record="d",state="settled"}'
        values: 0+3600x24
      - series: 'gputally_month_missing_seconds{instance="day",month="2026-11",record="d"}'
        values: 600x24
      # After ten hours, a backup of the third is restored. Four more follow in a new record.
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="ada"}'
        values: 0+3600x10 10800x409
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="b",line="202611.1",user="ada"}'
        values: _x11 0+3600x4 14400x404
      # Forgotten shortly before the node leaves.
      - series: 'gputally_month_held_seconds_total{instance="e",month="2026-11",record="e",line="202611.1",user="eve"}'
        values: 0+3600x7
      - series: 'gputally_month_held_seconds_total{instance="e",month="2026-11",record="e",line="202611.1"}'
        values: _x8 25200
    promql_expr_test:
      - expr: *hours_by_user
        eval_time: 17d
        exp_samples:
          - {labels: '{user="bob"}', value: 24}
          - {labels: '{user="ada"}', value: 14}
          - {labels: '{}', value: 7}
      - expr: sum(month:gputally_busy_seconds:max) / 3600
        eval_time: 17d
        exp_samples: [{labels: '{}', value: 12}]
      - expr: sum(month:gputally_energy_joules:max) / 3.6e6
        eval_time: 17d
        exp_samples: [{labels: '{}', value: 6}]
      - expr: *states
        eval_time: 17d
        exp_samples: [{labels: '{month="2026-11",record="d",node="day",state="settled"}', value: 24}]
      - expr: month:gputally_missing_seconds:max + 0
        eval_time: 17d
        exp_samples: [{labels: '{month="2026-11",record="d"}', value: 600}]
      - expr: gputally:month_rules_since_timestamp_seconds + 0
        eval_time: 17d
        exp_samples: [{labels: '{}', value: 0}]

  - name: A forgotten user's name goes at once and stays away, and the account keeps the hours
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="eve",account="physics"}'
        values: 0+3600x5
      - series: 'gputally_month_held_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",account="physics"}'
        values: _x6 18000x2
      - series: 'gputally_month_busy_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",user="eve",account="physics"}'
        values: 0+1800x5
      - series: 'gputally_month_busy_seconds_total{instance="a",month="2026-11",record="a",line="202611.1",account="physics"}'
        values: _x6 9000x2
      - series: 'gputally_month_energy_joules_total{instance="a",month="2026-11",record="a",line="202611.1",user="eve",account="physics"}'
        values: 0+100x5
      - series: 'gputally_month_energy_joules_total{instance="a",month="2026-11",record="a",line="202611.1",account="physics"}'
        values: _x6 500x2
      # A copy of the disk that still has the name.
      - series: 'gputally_month_held_seconds_total{instance="clone",month="2026-11",record="a",line="202611.1",user="eve",account="physics"}'
        values: _x5 18000x7
    promql_expr_test:
      - expr: &named count({__name__=~"month:.*", user="eve"})
        eval_time: 5h
        exp_samples: [{labels: '{}', value: 3}]
      - {expr: *named, eval_time: 6h, exp_samples: []}
      - {expr: *named, eval_time: 12h, exp_samples: []}
      - expr: sum by (user, account) (month:gputally_held_seconds:max) / 3600
        eval_time: 12h
        exp_samples: [{labels: '{account="physics"}', value: 5}]

  - name: A month's series end once the nodes export only later months
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_start_timestamp_seconds{instance="steady",month="2026-08"}'
        values: -7862400x5
      - series: 'gputally_month_held_seconds_total{instance="steady",month="2026-08",record="a",line="202608.1",user="ada"}'
        values: 3600x5
      - series: 'gputally_month_busy_seconds_total{instance="steady",month="2026-08",record="a",line="202608.1",user="ada"}'
        values: 1800x5
      - series: 'gputally_month_energy_joules_total{instance="steady",month="2026-08",record="a",line="202608.1",user="ada"}'
        values: 100x5
      - series: 'gputally_month_state_timestamp_seconds{instance="steady",month="2026-08",record="a",state="settled"}'
        values: 0+3600x5
      - series: 'gputally_month_missing_seconds{instance="steady",month="2026-08",record="a"}'
        values: 60x5
    promql_expr_test:
      - expr: &august count({__name__=~"month:.*", month="2026-08"})
        eval_time: 6h
        exp_samples: [{labels: '{}', value: 8}]
      - {expr: *august, eval_time: 8h, exp_samples: []}
      - {expr: *august, eval_time: 12h, exp_samples: []}

  - name: A record has one state in each month, its last, under its last node's name
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_start_timestamp_seconds{instance="steady",month="2026-10"}'
        values: -2678400x10
      - series: 'gputally_month_state_timestamp_seconds{instance="old",month="2026-11",record="a",state="held"}'
        values: 0+3600x3
      - series: 'gputally_month_state_timestamp_seconds{instance="new",month="2026-11",record="a",state="settled"}'
        values: _x4 14400
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="settled"}'
        values: 0+3600x4
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-11",record="b",state="pending"}'
        values: _x5 18000
      - series: 'gputally_month_state_timestamp_seconds{instance="b",month="2026-10",record="b",state="settled"}'
        values: 0+3600x5
    promql_expr_test:
      - expr: *states
        eval_time: 10h
        exp_samples:
          - {labels: '{month="2026-11",record="a",node="new",state="settled"}', value: 4}
          - {labels: '{month="2026-11",record="b",node="b",state="pending"}', value: 5}
          - {labels: '{month="2026-10",record="b",node="b",state="settled"}', value: 5}

  - name: A month that began at another time on a node that has left is remembered
    interval: 1h
    input_series:
      - *november
      - series: 'gputally_month_start_timestamp_seconds{instance="east",month="2026-11"}'
        values: -3600x2
      - series: 'gputally_month_start_timestamp_seconds{instance="west",month="2026-11"}'
        values: 18000x2
    promql_expr_test:
      - expr: month:gputally_start_timestamp_seconds:min + 0
        eval_time: 10h
        exp_samples: [{labels: '{month="2026-11"}', value: -3600}]
      - expr: month:gputally_start_timestamp_seconds:max + 0
        eval_time: 10h
        exp_samples: [{labels: '{month="2026-11"}', value: 18000}]

  - name: Only a node that had GPUs after its last totals is found to lack them
    interval: 1h
    input_series:
      - *november
      - {series: 'gputally_driver_gpus{instance="steady"}', values: 8x10}
      - {series: 'gputally_driver_gpus{instance="login"}', values: 0x10}
      - {series: 'gputally_driver_gpus{instance="left"}', values: 8x3}
      - {series: 'gputally_month_start_timestamp_seconds{instance="left",month="2026-11"}', values: 0x3}
      - {series: 'gputally_driver_gpus{instance="upgraded"}', values: 8x10}
      - {series: 'gputally_month_start_timestamp_seconds{instance="upgraded",month="2026-11"}', values: _x6 0x4}
      - {series: 'gputally_driver_gpus{instance="too-old"}', values: 8x3}
      - {series: 'gputally_driver_gpus{instance="stopped"}', values: 8x10}
      - {series: 'gputally_month_start_timestamp_seconds{instance="stopped",month="2026-11"}', values: 0x3}
    promql_expr_test:
      - expr: |
          group by (instance) (
            instance:gputally_has_gpus_timestamp_seconds:max
              unless instance:gputally_has_totals_timestamp_seconds:max
                >= instance:gputally_has_gpus_timestamp_seconds:max
          )
        eval_time: 10h
        exp_samples:
          - {labels: '{instance="too-old"}', value: 1}
          - {labels: '{instance="stopped"}', value: 1}
