groups:
  - name: troth
    rules:
      - alert: TrothLedgerDown
        expr: absent(troth_ledger_head)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No audit replica is running, so nothing can be written.
          description: >-
            Read the audit pods' logs, and check that Prometheus scrapes them.
      - alert: TrothNotReady
        expr: troth_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz gives the reason."
          description: >-
            Call its /readyz, and read its logs.
      - alert: TrothRelayBehind
        # Against the head as it was, since under steady writes the relay always trails a little.
        expr: |
          max by (namespace) (troth_ledger_head offset 1m)
            > max by (namespace) (troth_relay_position)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Committed events are not reaching subscribers or workers.
          description: >-
            Nothing is lost. Check NATS's quorum and disk. The relay resumes by itself.
      - alert: TrothProjectionBehind
        expr: |
          max by (namespace, service) (troth_projection_position)
            < on (namespace) group_left max by (namespace) (troth_ledger_head offset 1m)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The projection of {{ $labels.service }} is behind the ledger.
          description: >-
            If the service's /readyz says `projection_stopped`, finish the upgrade, or run `troth
            rebuild`.
      - alert: TrothAppendsSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(troth_append_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One append in a hundred takes more than a second.
          description: >-
            Look at PostgreSQL's commit latency, and then at the audit service's CPU.
      - alert: TrothJobOld
        expr: max by (namespace, kind) (troth_oldest_job_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of kind {{ $labels.kind }} was launched over an hour ago and has not ended.
          description: >-
            Add workers if the queue is long. A backtest may be waiting for `troth score`.
      - alert: TrothJobsFailing
        expr: sum by (namespace, kind) (increase(troth_events_total{kind=~".+[.]failed"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: There were several {{ $labels.kind }} events in half an hour.
          description: >-
            Read their reasons with `troth audit attempts`. `memory_budget_exceeded` needs a higher
            memory limit, and `cancelled` needs nothing. Posting a request again relaunches it.
      - alert: TrothServerErrors
        expr: |
          sum by (namespace) (rate(troth_http_request_seconds_count{status=~"5.."}[5m]))
            > 0.05 * sum by (namespace) (rate(troth_http_request_seconds_count[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of requests get a 5xx.
          description: >-
            A 503 means overload, or that a server is away. A 500 means damaged data, or a bug.
      - alert: TrothDataLoss
        expr: sum by (namespace) (increase(troth_data_loss_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Stored bytes were missing, or did not match their fingerprint.
          description: >-
            They were not served. Restore the blob that the caller's error names, and run `troth
            verify` on an export.
      - alert: TrothBlobStoreUnwritable
        expr: sum by (namespace) (increase(troth_blob_write_failures_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The blob store refuses writes, so uploads and jobs fail. It may be full.
          description: >-
            Free space with `troth gc`, or mend the store or Troth's credentials. Reads go on.
      - alert: TrothWebhookBehind
        expr: max by (namespace, webhook) (troth_webhook_waiting_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.webhook }} has not taken a verdict of 15 minutes ago.
          description: >-
            Nothing is lost. The verdict service logs the status or cause of each failure.
      - alert: TrothTimestampsBehind
        expr: min by (namespace) (troth_timestamp_waiting_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An entry of 15 minutes ago has no timestamp from the outside authority.
          description: >-
            The audit service logs the cause. Writes go on, and the next timestamp covers them, with
            its later time.
      - alert: TrothLedgerDamaged
        expr: max by (namespace) (troth_ledger_damaged) > 0
        labels: {severity: critical}
        annotations:
          summary: A row or an index of the ledger was altered, so its lists may be wrong.
          description: >-
            Someone has the rights of the database's owner, or its disk is failing. The log and the
            console name the entry. Run `troth backup create`, which succeeds if the entries are
            whole. Restore that backup, or an earlier one, into an empty database.
