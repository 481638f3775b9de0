# Alerts on what `noderoll status --prometheus` prints. docs/fleets.md says how to collect that.
groups:
  - name: noderoll
    rules:
      - alert: NodePoolNeedsAPerson
        expr: noderoll_pool_needs_attention == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} needs a person. Run: noderoll explain {{ $labels.pool }}"
      - alert: NodePoolRollbackHalted
        expr: noderoll_rollout_halt_timestamp_seconds{cause=~"gate-failed|no-way-back"}
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} has failed nodes and is halted. Run: noderoll explain {{ $labels.pool }}"
      - alert: NodePoolRolloutStandsStill
        # Raise the 3h above your longest soak.
        expr: changes(noderoll_rollout_replaced_nodes[3h]) == 0 and time() - noderoll_rollout_start_timestamp_seconds > 3 * 3600
        labels: { severity: warning }
        annotations:
          summary: "The rollout of {{ $labels.pool }} has replaced no node in 3 hours. Its runner may be dead."
      - alert: NodePoolMetricsMissing
        expr: absent(noderoll_fleet_paused)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Nothing runs noderoll status --prometheus.
