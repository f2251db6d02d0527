# For `promtool test rules`. A series has a sample a minute, and `0+5x30` is 0, 5, 10 and so on for 30 minutes.
rule_files: [alerts.yml]

tests:
  - name: late timers are seen whatever the buckets
    interval: 1m
    input_series:
      # One timer in twenty is a minute late.
      - { series: 'machine_timer_lag_seconds_bucket{machine="EndsAtTen",le="10"}', values: 0+95x30 }
      - { series: 'machine_timer_lag_seconds_bucket{machine="EndsAtTen",le="+Inf"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_count{machine="EndsAtTen"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_sum{machine="EndsAtTen"}', values: 0+300x30 }
      # All are.
      - { series: 'machine_timer_lag_seconds_bucket{machine="EndsAtOne",le="1"}', values: 0x30 }
      - { series: 'machine_timer_lag_seconds_bucket{machine="EndsAtOne",le="+Inf"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_count{machine="EndsAtOne"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_sum{machine="EndsAtOne"}', values: 0+6000x30 }
      - { series: 'machine_timer_lag_seconds_count{machine="NoBuckets"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_sum{machine="NoBuckets"}', values: 0+6000x30 }
      # None is.
      - { series: 'machine_timer_lag_seconds_bucket{machine="Prompt",le="10"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_bucket{machine="Prompt",le="+Inf"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_count{machine="Prompt"}', values: 0+100x30 }
      - { series: 'machine_timer_lag_seconds_sum{machine="Prompt"}', values: 0+1x30 }
    promql_expr_test:
      - expr: &firing sum by (alertname, machine) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="MachineTimersLate",machine="EndsAtTen"}', value: 1 }
          - { labels: '{alertname="MachineTimersLate",machine="EndsAtOne"}', value: 1 }
          - { labels: '{alertname="MachineTimersLate",machine="NoBuckets"}', value: 1 }

  - name: one dropped letter is enough
    interval: 1m
    input_series:
      - { series: 'machine_dropped_mail_total{machine="Drops"}', values: 0x10 1x20 }
      - { series: 'machine_dropped_mail_total{machine="Keeps"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="MachineMailDropped",machine="Drops"}', value: 1 }
      - { expr: *firing, eval_time: 30m, exp_samples: [] }

  - name: a deployment or a burst is no cause, and what lasts is
    interval: 1m
    input_series:
      - { series: 'machine_unserved_instances{machine="RolledBack",reason="unknown_version"}', values: 3x30 }
      - { series: 'machine_unserved_instances{machine="Deploys",reason="unreadable"}', values: 0x17 3x2 0x10 }
      - { series: 'machine_saturated{machine="Flooded",work="sends"}', values: 1x15 0 1x14 }
      - { series: 'machine_saturated{machine="Bursts",work="calls"}', values: 0x15 1x5 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="MachineInstancesUnserved",machine="RolledBack"}', value: 1 }
          - { labels: '{alertname="MachineSaturated",machine="Flooded"}', value: 1 }

  - name: a feed that stays behind, and mail that expires
    interval: 1m
    input_series:
      - { series: 'machine_feed_lag_seconds{machine="Stuck",feed="search"}', values: 0+60x30 }
      - { series: 'machine_feed_lag_seconds{machine="CatchesUp",feed="search"}', values: 0x17 90x2 0x10 }
      - { series: 'machine_expired_mail_total{machine="Expires"}', values: 0x15 1x15 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="MachineFeedBehind",machine="Stuck"}', value: 1 }
          - { labels: '{alertname="MachineEarlyMailExpired",machine="Expires"}', value: 1 }
