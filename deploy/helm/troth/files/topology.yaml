# As in troth_contracts.topology.
routes:
  audit: [/]
  protocol-registry:
    - /v1/projects
    - /v1/files
    - /v1/labels
    - /v1/comparators
    - /v1/protocols
    - /v1/snapshots
    - /v1/datasets
    - /v1/holdouts
    - /v1/models
    - /v1/scores
    - /v1/human-checks
    - /v1/bundles
    - /v1/slots
    - /v1/erasures
    - /v1/studies
  evaluation: [/v1/evaluations, /v1/trials]
  backtest: [/v1/backtests, /v1/injection-tests]
  verdict: [/v1/verdicts, /v1/baselines, /v1/rollouts]
jobs:
  evaluation: [troth-evaluations, troth-trials, troth-looks]
  backtest: [troth-backtests, troth-injection-tests]
