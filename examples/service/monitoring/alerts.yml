# Prometheus alert rules for any program that runs an engine. Tune the thresholds to your traffic.
groups:
  - name: machine
    rules:
      # Each process counts the whole store, hence `max`.
      - alert: MachineInstancesParked
        expr: max by (machine, status) (machine_parked_instances) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} instances of {{ $labels.machine }} are parked as {{ $labels.status }}"
          description: They wait until an operator retries, skips or moves them.

      - alert: MachineInstancesUnserved
        expr: max by (machine, reason) (machine_unserved_instances) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} instances of {{ $labels.machine }} are served by no engine: {{ $labels.reason }}"
          description: Their timers and mail wait. Deploy a release that has their version and can read them.

      # A busy engine is at its limit now and then, which one scrape may happen to see.
      - alert: MachineSaturated
        expr: max by (machine, work) (avg_over_time(machine_saturated[5m])) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "An engine of {{ $labels.machine }} is at its limit of {{ $labels.work }}"
          description: Work waits its turn. Add engines, raise the limit, or look for slow actions and a slow store.

      - alert: MachineUndoGaveUp
        expr: sum by (machine, action) (increase(machine_compensations_total{result="failure"}[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "The undo {{ $labels.action }} of {{ $labels.machine }} gave up"
          description: An effect that should have been undone still stands.

      - alert: MachineMailDropped
        expr: sum by (machine) (increase(machine_dropped_mail_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.machine }} dropped a letter"
          description: Its sender was told that it was accepted. The instance's journal has the event and the cause.

      - alert: MachineCompensationRateHigh
        expr: >-
          sum by (machine) (rate(machine_compensations_total[10m]))
          / sum by (machine) (rate(machine_transitions_total[10m])) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.machine }} runs {{ $value | humanize }} undos a transition"
          description: A service that its actions call may be failing.

      - alert: MachineGuardRejectsOften
        expr: >-
          sum by (machine, source, event, guard) (rate(machine_guard_rejections_total[10m]))
          / ignoring (guard) group_left sum by (machine, source, event) (rate(machine_transitions_total[10m])) > 0.5
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.guard }} rejects most transitions from {{ $labels.source }} in {{ $labels.machine }}"
          description: Callers and the table may disagree.

      # A quantile never passes the last bucket, which is often 10 s: hence `>=`, and the mean for buckets that end
      # sooner or are not set. The mean comes first so that the summary gives it when the quantile is capped.
      - alert: MachineTimersLate
        expr: >-
          sum by (machine) (rate(machine_timer_lag_seconds_sum[5m]))
          / sum by (machine) (rate(machine_timer_lag_seconds_count[5m])) >= 10
          or histogram_quantile(0.99, sum by (machine, le) (rate(machine_timer_lag_seconds_bucket[5m]))) >= 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Timers of {{ $labels.machine }} fire at least {{ $value | humanizeDuration }} late"
          description: Add engines, raise max_background, or look for slow actions.

      - alert: MachineConflictsHigh
        expr: >-
          sum by (machine) (rate(machine_conflicts_total[10m]))
          / sum by (machine) (rate(machine_transitions_total[10m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Calls on {{ $labels.machine }} often find their instance busy"
          description: Callers can wait for the instance, or send their events as mail.

      - alert: MachineActionsTakenOver
        expr: sum by (machine) (increase(machine_takeovers_total[15m])) > 10
        labels:
          severity: warning
        annotations:
          summary: "Engines of {{ $labels.machine }} keep taking over each other's actions"
          description: Processes are dying, or stalling for longer than the lease.

      - alert: MachineFeedBehind
        expr: max by (machine, feed) (machine_feed_lag_seconds) > 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The feed {{ $labels.feed }} of {{ $labels.machine }} is {{ $value | humanizeDuration }} behind"
          description: Its handler keeps failing, or is too slow.

      - alert: MachineEarlyMailExpired
        expr: sum by (machine) (increase(machine_expired_mail_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Mail for {{ $labels.machine }} has expired, since no instance took its value"
          description: The log names each letter and its value.
