# Traefik's routes for docker-compose.yml, as in troth_contracts.topology.
http:
  routers:
    audit:
      rule: PathPrefix(`/`)
      service: audit
    protocol-registry:
      rule: PathRegexp(`^/v1/(projects|files|labels|comparators|protocols|snapshots|datasets|holdouts|models|scores|human-checks|bundles|slots|erasures|studies)(/|$)`)
      service: protocol-registry
    evaluation:
      rule: PathRegexp(`^/v1/(evaluations|trials)(/|$)`)
      service: evaluation
    backtest:
      rule: PathRegexp(`^/v1/(backtests|injection-tests)(/|$)`)
      service: backtest
    verdict:
      rule: PathRegexp(`^/v1/(verdicts|baselines|rollouts)(/|$)`)
      service: verdict
  services:
    audit: {loadBalancer: {servers: [{url: "http://audit:8470"}]}}
    protocol-registry: {loadBalancer: {servers: [{url: "http://protocol-registry:8470"}]}}
    evaluation: {loadBalancer: {servers: [{url: "http://evaluation:8470"}]}}
    backtest: {loadBalancer: {servers: [{url: "http://backtest:8470"}]}}
    verdict: {loadBalancer: {servers: [{url: "http://verdict:8470"}]}}
