image:
  # Build it from deploy/Dockerfile, and push it where the cluster can pull it.
  repository: ""
  tag: ""  # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Every password and key. The chart makes none and has no defaults:
#   troth secrets new secrets && kubectl create secret generic troth --from-file=secrets
existingSecret: troth

blobs:
  # Give `url` (s3://, gs:// or az://) or `existingClaim` (a ReadWriteMany volume).
  url: ""
  existingClaim: ""
  # A Secret whose keys become variables: AWS_ACCESS_KEY_ID, AWS_ENDPOINT and so on.
  credentialsSecret: ""

# By project, the prefixes that stewards may copy inputs from, such as {default: [s3://lake/events/]}.
sources: {}

auth:
  # With OIDC, false turns the static tokens off.
  staticTokens: true
  oidc: {}
  #  issuer: https://login.example.com
  #  audience: troth
  #  jwksUrl: https://login.example.com/keys
  #  rolesClaim: groups
  #  roles: {ml-platform: admin, data-science: author, fraud-team: {fraud: author}}
  # More providers. Each has a `name` beside the keys above.
  oidcProviders: []

timestamps:
  # An RFC 3161 authority for the ledger's checkpoints. If its URL holds a password, leave this
  # empty, and put the URL in the Secret as timestamp-url.
  url: ""
  # The least time between one audit replica's requests.
  seconds: 15

services:
  audit:
    replicas: 2
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 1Gi}
  protocol-registry:
    replicas: 2
    resources:
      requests: {cpu: 500m, memory: 1Gi}
      limits: {memory: 8Gi}
  evaluation:
    replicas: 2
    workers: 1
    threads: 2
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 8Gi}
  backtest:
    replicas: 1
    workers: 1
    threads: 2
    resources:
      requests: {cpu: 500m, memory: 1Gi}
      limits: {memory: 8Gi}
  verdict:
    replicas: 2
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}

# Time for requests in flight, and then again for running jobs, after SIGTERM.
drainSeconds: 20
# Uploads are spooled here, and a snapshot is sorted here: about 70 bytes for each of its events.
scratchSize: 20Gi
# "::" on an IPv6 cluster.
listenAddress: 0.0.0.0
# More variables for every service, such as TROTH_MAX_ROWS or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}
podAnnotations: {}
podLabels: {}
# For the services and the migration, such as a bundle of authorities for env.SSL_CERT_FILE.
# The bucket, OIDC and webhooks then trust only that, so include the public ones that you need.
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
# With podLabels, for workload identity to the bucket.
serviceAccountAnnotations: {}

postgres:
  # One instance with no backups. Set `host` to use your own server in its place.
  host: ""
  port: 5432
  database: troth
  # Owns the database and has CREATEROLE. Its password is the Secret's postgres-admin.
  adminUser: postgres
  tls:
    # A Secret with ca.crt, and for the bundled server also tls.crt and tls.key, which name
    # troth-postgres.
    existingSecret: ""
    # Your own server must present a valid certificate unless this is set.
    disabled: false
    # verify-ca, with existingSecret, suits a certificate that does not name the host.
    mode: verify-full
  image: postgres:18
  storage: {size: 20Gi, className: ""}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}

nats:
  # HOST:PORT of your own servers, which must include the output of `troth secrets nats-users`.
  hosts: []
  # Bundled servers, and in both cases copies of the stream.
  replicas: 3
  tls:
    # As for postgres. The bundled servers' certificate names *.troth-nats.NAMESPACE.svc, and they
    # also use it as a client's.
    existingSecret: ""
    disabled: false
  image: nats:2.12-alpine
  storage: {size: 10Gi, className: ""}
  # What the stream may take of the volume: 90% of storage.size if empty. Set it after growing one.
  maxFileStore: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# A Gateway API route. Give it or an Ingress.
httpRoute:
  # No HTTPRoute is made without one, such as {name: web, namespace: gateways}.
  parentRefs: []
  hostnames: []
  # Uploads are large, and `?wait=` and the live tail hold a request open. "" leaves the default.
  timeout: 1h

ingress:
  # No Ingress is made without a host.
  host: ""
  className: ""
  tlsSecret: ""
  # Another controller needs its own words for: any size of body, and an hour for a request.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty list admits nobody.
  apiFrom:
    - namespaceSelector: {}
  # CIDRs that may also reach the API. A cloud's load balancer is no pod, so it needs one.
  ipBlocks: []
  metricsFrom:
    - namespaceSelector: {}
  subscribersFrom:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {troth/subscriber: "true"}
  sqlReadersFrom: []
  kedaFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: keda}
  daskOperatorFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: dask-operator}

keda:
  # Scales evaluation and backtest from their `replicas` upwards.
  enabled: false
  maxReplicas: 10
  jobsPerReplica: 2
  # Kubernetes may scale in a busy pod. It then takes no new job, and has this long for its own.
  drainSeconds: 21600
  # HOST:PORT of the monitoring endpoint, with your own NATS.
  monitoringEndpoint: ""

dask:
  # A DaskCluster for builds and backtests. Install Dask's Kubernetes operator first.
  enabled: false
  # Or tls://HOST:PORT of your own scheduler, whose workers run this image.
  address: ""
  # Required by both: a Secret with ca.crt, tls.crt and tls.key, from an authority that signs
  # nothing else. The certificate serves as a client's and as a server's.
  tlsSecret: ""
  scheduler:
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {memory: 4Gi}
  worker:
    replicas: 4
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 2Gi}

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  prometheusOperator: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  labels: {}
