# Prometheus alert rules for ticketd. They assume the job name "ticketd".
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
          summary: "{{ $labels.instance }} reaches no node, and is living off its reserves."
      - alert: TicketdNodeDown
        expr: min by (node) (ticketd_node_up) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.node }} cannot be reserved from. Run `ticketd check`."
      - alert: TicketdNodeFenced
        expr: max by (node) (ticketd_node_fenced) == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.node }} was restored or promoted. Run `ticketd node recover`."
      - alert: TicketdCallsFailing
        expr: sum by (reason) (rate(ticketd_errors_total{reason=~"NO_NODE|CEILING_REACHED|NO_FREE_WORKER|CLOCK_OUT_OF_LINE|SEQUENCE_EXHAUSTED|TOO_MANY_.*|INTERNAL"}[5m])) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Calls fail with {{ $labels.reason }}."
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
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.node }} differ. At 5 s, windows are refused."
      - alert: TicketdSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(ticketd_request_duration_seconds_bucket{method="Next"}[5m]))) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Requests are waiting for reservations.
