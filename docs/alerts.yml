# Prometheus alert rules for the servers of one ticketd cluster. monitoring.md explains them.
groups:
  - name: ticketd
    rules:
      - alert: TicketdFewServersReady
        expr: (sum(ticketd_ready) or vector(0)) < 2
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Fewer than two servers are ready. Run `ticketd status`.
      - alert: TicketdNoNode
        expr: sum by (instance) (ticketd_node_up) == 0
        for: 15s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} has no node that is up, and can serve only the IDs that it holds."
      - alert: TicketdNodeDown
        expr: min by (node) (ticketd_node_up) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: '{{ or $labels.node "A node that a server has no URL for" }} cannot give IDs. Run `ticketd check`.'
      - alert: TicketdNodeSlow
        # An average, since one prompt write clears the figure.
        expr: max by (node) (avg_over_time(ticketd_node_slow[5m])) > 0.5
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.node }} is slow to write. Look at its disk, locks and standbys."
      - alert: TicketdNodeFenced
        expr: max by (node) (ticketd_node_fenced) == 1
        # Time for `ticketd node watch` to recover it, with nobody woken.
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.node }} was restored or promoted. `ticketd check` gives the command to run."
      - alert: TicketdNodeUnconfirmed
        expr: max by (node) (ticketd_node_unconfirmed) == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.node }} has restarted, and no other node has confirmed that it lost nothing. `ticketd check` gives the command to run."
      - alert: TicketdNodesInConflict
        expr: ticketd_nodes_in_conflict == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} has met two copies of a node or of the cluster. `ticketd status` names them."
      - alert: TicketdNewNamesHeld
        expr: max(ticketd_new_names_held) == 1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: New sequences are refused since a recovery. Create the lost ones with --past, and run `ticketd sequence allow-new`.
      - alert: TicketdCallsFailing
        expr: sum by (reason) (rate(ticketd_errors_total{reason=~"NO_NODE|NO_MAJORITY|CEILING_REACHED|NO_FREE_WORKER|CLOCK_OUT_OF_LINE|SEQUENCE_EXHAUSTED|SEQUENCE_CLOSED|WRONG_CLUSTER|TOO_MANY_.*|INTERNAL"}[5m])) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Calls fail with {{ $labels.reason }}."
      - alert: TicketdSequenceBlocked
        # No node and closed worker numbers have alerts of their own.
        expr: >-
          max by (sequence) (
            ticketd_sequence_blocked == 1
            unless ticketd_workers_closed_until_timestamp_seconds
            unless on (instance) sum by (instance) (ticketd_node_up) == 0
          )
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "A server cannot get further IDs of {{ $labels.sequence }}. `ticketd status` gives the cause and the cure."
      - alert: TicketdWorkersClosed
        expr: max by (sequence) (ticketd_workers_closed_until_timestamp_seconds)
        labels: { severity: page }
        annotations:
          summary: "Every worker number of {{ $labels.sequence }} within a server's reach is closed until {{ $value | humanizeTimestamp }}."
      - alert: TicketdCeilingLow
        # A server updates the figure as it reserves, so an idle sequence's is left out.
        expr: ticketd_ceiling_left_ratio < 0.25 and rate(ticketd_ids_issued_total[10m]) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.sequence }} nears its ceiling. Bring back or force out the missing node."
      - alert: TicketdRangeLow
        expr: min by (sequence) (ticketd_range_left_ratio) < 0.1
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.sequence }} has under a tenth of its range left."
      - alert: TicketdRangeEnding
        # The seconds that are left, if they end before a dated sequence's period does. `for` is longer
        # than the window, so the one jump of an advance or a recovery is not taken for a rate.
        expr: >-
          min by (sequence) (
            (ticketd_range_left_ratio > 0) / -(deriv(ticketd_range_left_ratio[3h]) < 0)
            < (clamp_max(ticketd_period_end_timestamp_seconds - time(), 30 * 86400) or 0 * ticketd_range_left_ratio + 30 * 86400)
          )
        for: 4h
        labels: { severity: ticket }
        annotations:
          summary: "At its present rate, {{ $labels.sequence }} runs out in {{ $value | humanizeDuration }}. ticketd_caller_ids_total says who draws from it."
      - alert: TicketdRangeEndingToday
        # The same, for a runaway.
        expr: >-
          min by (sequence) (
            (ticketd_range_left_ratio > 0) / -(deriv(ticketd_range_left_ratio[10m]) < 0)
            < (clamp_max(ticketd_period_end_timestamp_seconds - time(), 86400) or 0 * ticketd_range_left_ratio + 86400)
          )
        for: 12m
        labels: { severity: page }
        annotations:
          summary: "At its present rate, {{ $labels.sequence }} runs out in {{ $value | humanizeDuration }}. ticketd_caller_ids_total says who draws from it."
      - alert: TicketdFewWorkerNumbers
        expr: ticketd_free_worker_numbers < 2 and rate(ticketd_ids_issued_total[10m]) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.sequence }} has few worker numbers left for a restart or a new server."
      - alert: TicketdClockSkew
        expr: abs(ticketd_clock_skew_seconds) > 2.5
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.node }} differ. At 5 s, Snowflake IDs stop."
      - alert: TicketdSlow
        # Bulk requests may wait by design.
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(ticketd_request_duration_seconds_bucket{method=~"Next|NextBatch|StreamBlocks|NextBlocks|Assign", size="small"}[5m]))) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Over 1% of the requests for IDs take {{ $labels.instance }} more than 100 ms."
      - alert: TicketdCertificateExpiring
        expr: ticketd_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: ticket }
        annotations:
          summary: "The certificate of {{ $labels.instance }} has under 14 days left. Replace its files and send SIGHUP."
