# Prometheus rules. Every replica reports the same gauges, so they are combined with max.
groups:
  - name: sayso
    rules:
      - alert: SaysoLedgerDown
        expr: sayso_ledger_up == 0 or absent(sayso_ledger_up)
        for: 1m
        annotations:
          summary: No gated call can run. Run `sayso doctor`.
      - alert: SaysoUnknownOutcomes
        expr: max(sayso_open_calls{state="unknown"}) > 0
        for: 5m
        annotations:
          summary: A person must check and settle calls. Run `sayso log --state unknown`.
      - alert: SaysoNobodyAnswers
        expr: max(sayso_oldest_pending_seconds) > 3600
        annotations:
          summary: A request has waited for over an hour.
      - alert: SaysoNoticesFail
        expr: max by (channel) (sayso_notices{state="failed"}) > 0
        for: 5m
        annotations:
          summary: Notices on {{ $labels.channel }} do not arrive. Run `sayso notify test`.
      - alert: SaysoCheckpointsLag
        expr: min(sayso_unsigned_entries) > 50000
        for: 5m
        annotations:
          summary: Recent calls are in no signed checkpoint, so deleting one would leave no trace.
      - alert: SaysoServerErrors
        expr: sum(rate(sayso_http_requests_total{status=~"5.."}[5m])) > 0.1
        for: 5m
        annotations:
          summary: The server answers with errors. Its log says why.
