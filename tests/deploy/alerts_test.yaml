# For `promtool test rules`: each alert fires on its fault, and a busy, healthy system is quiet.
rule_files: [../../deploy/helm/troth/files/alerts.yaml]
tests:
  - name: healthy under steady writes
    interval: 15s
    input_series:
      - {series: 'troth_ledger_head{service="audit"}', values: 100+100x100}
      - {series: 'troth_relay_position{service="audit"}', values: 90+100x100}
      - {series: 'troth_projection_position{service="verdict"}', values: 50+100x100}
      - {series: 'troth_ready', values: 1x100}
      - {series: 'troth_ledger_damaged{service="audit"}', values: 0x100}
      - {series: 'troth_timestamp_waiting_seconds{service="audit"}', values: 14x100}
      - {series: 'troth_data_loss_total', values: 0x100}
      - {series: 'troth_blob_write_failures_total', values: 0x40 1x60}
      - {series: 'troth_http_request_seconds_count{status="200"}', values: 0+100x100}
      - {series: 'troth_http_request_seconds_count{status="503"}', values: 0+1x100}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
  - name: everything wrong
    interval: 15s
    input_series:
      - {series: 'troth_ledger_head{service="audit"}', values: 100x100}
      - {series: 'troth_relay_position{service="audit"}', values: 99x100}
      - {series: 'troth_projection_position{service="verdict"}', values: 99x100}
      - {series: 'troth_ready', values: 0x100}
      - {series: 'troth_ledger_damaged{service="audit"}', values: 1x100}
      - {series: 'troth_timestamp_waiting_seconds{service="audit"}', values: 0+15x100}
      - {series: 'troth_data_loss_total', values: 0x60 1x40}
      - {series: 'troth_blob_write_failures_total', values: 0+1x100}
      - {series: 'troth_webhook_waiting_seconds{webhook="bot"}', values: 0+15x100}
      - {series: 'troth_oldest_job_seconds{kind="evaluation"}', values: 3600+15x100}
      - {series: 'troth_events_total{kind="evaluation.failed"}', values: 0+1x100}
      - {series: 'troth_append_seconds_bucket{le="1.0"}', values: 0+9x100}
      - {series: 'troth_append_seconds_bucket{le="5.0"}', values: 0+10x100}
      - {series: 'troth_append_seconds_bucket{le="+Inf"}', values: 0+10x100}
      - {series: 'troth_http_request_seconds_count{status="200"}', values: 0+9x100}
      - {series: 'troth_http_request_seconds_count{status="503"}', values: 0+1x100}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TrothNotReady"}', value: 1}
          - {labels: '{alertname="TrothRelayBehind"}', value: 1}
          - {labels: '{alertname="TrothProjectionBehind"}', value: 1}
          - {labels: '{alertname="TrothAppendsSlow"}', value: 1}
          - {labels: '{alertname="TrothJobOld"}', value: 1}
          - {labels: '{alertname="TrothJobsFailing"}', value: 1}
          - {labels: '{alertname="TrothServerErrors"}', value: 1}
          - {labels: '{alertname="TrothLedgerDamaged"}', value: 1}
          - {labels: '{alertname="TrothDataLoss"}', value: 1}
          - {labels: '{alertname="TrothBlobStoreUnwritable"}', value: 1}
          - {labels: '{alertname="TrothWebhookBehind"}', value: 1}
          - {labels: '{alertname="TrothTimestampsBehind"}', value: 1}
  - name: nothing running
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="TrothLedgerDown"}', value: 1}]
