# docs/kubernetes.md explains these values. None of them is a secret: where one is needed, you name a key of a Secret
# in the release's namespace, as {name: my-secret, key: my-key}.

image:
  # Required. Build the repository's Dockerfile, and push it to your registry.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Starts the name of every object. By default the release's name, with "-tickline" if it lacks that word.
fullnameOverride: ""

database:
  # Required. mysql://USER@HOST:PORT/DATABASE, for an account that may read and write rows, and its password.
  url: ""
  passwordSecret: {name: "", key: password}

kafka:
  # Required. HOST:PORT, separated by commas.
  brokers: ""
  topicPrefix: tickline
  createTopics: true
  # librdkafka's properties, such as security.protocol: SASL_SSL. Workers get them too.
  properties: {}
  # Those that are secret, such as sasl.password: {name: tickline-kafka, key: password}. Workers do not get them.
  secretProperties: {}

# Bundles of certificate authorities, each as {configMap: NAME, key: KEY} or {secret: NAME, key: KEY}.
ca:
  database: {}
  kafka: {}
  # For whatever else Tickline calls: the sign-on provider, alert routes and HTTP handlers.
  https: {}

# Where people reach the console. By default the Ingress's address, if that has a tlsSecretName.
publicUrl: ""

log:
  level: info
  format: json

# A Job that runs `tickline migrate` before each install and each upgrade.
migration:
  enabled: true
  # Required. As for `database`, but of an account that may change the tables. No other pod gets it.
  url: ""
  passwordSecret: {name: "", key: password}
  # false for a server that refuses GET_LOCK.
  lock: true
  # A migration waits up to ten minutes for a busy table. Give helm a --timeout of at least this much.
  deadlineSeconds: 900
  retries: 2
  pod: {}

scanner:
  replicas: 2
  horizon: 60s
  pod: {}

dispatcher:
  replicas: 2
  pod: {}

tracker:
  replicas: 2
  # Holds a settings file with the routes of alerts.
  alertsSecret: {name: "", key: alerts.toml}
  pod: {}

admin:
  replicas: 2
  # Where the console links a trace to, such as https://jaeger.example.com/trace/{trace_id}.
  traceUrl: ""
  # The [oidc] table of docs/sign-on.md, without its client_secret.
  oidc: {}
  oidcClientSecret: {name: "", key: client-secret}
  # A Secret of the type kubernetes.io/tls, with which the pods serve HTTPS themselves.
  tlsSecretName: ""
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  ingress:
    enabled: false
    host: ""
    className: ""
    # The certificate that the ingress controller shows.
    tlsSecretName: ""
    annotations: {}
  pod: {}

# Stands in for XXL-JOB's admin: see docs/xxl-job-bridge.md.
bridge:
  enabled: false
  replicas: 2
  # Required. Holds the executors' xxl.job.accessToken.
  accessTokenSecret: {name: "", key: access-token}
  # The apps to serve, each as NAME or NAME=LINE, and the networks that their executors are in. Empty means any.
  apps: []
  allowNetworks: []
  allowGlue: false
  # XXL-JOB's own admin, while both schedulers run.
  forwardTo: ""
  # Other flags of `tickline bridge xxl-job`, such as --executor-grace=1m.
  args: []
  drainSeconds: 25
  # Its own Kafka user, as for a worker.
  kafka: {}
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  pod: {}

# One Deployment for each entry, which takes any key of workerDefaults:
#
#   billing:
#     handlers:
#       close: {http: "http://shop/jobs/close"}
#   orders:
#     image: registry.example.com/shop:1.4.2
workers: {}

workerDefaults:
  # The entry's name, if empty.
  line: ""
  replicas: 2
  concurrency: 64
  # How long a leaving worker waits for its runs. The pod's grace period follows from it.
  drainSeconds: 25
  # properties and secretProperties, for the worker's own Kafka user.
  kafka: {}

  # With either of these two, the pod runs `tickline worker`. They are the tables and the flag of docs/runners.md.
  handlers: {}
  allowScripts: false
  httpSecret: {name: "", key: http-secret}

  # Your image. With handlers or allowScripts, it must have `tickline` on its PATH. Without, it is a worker of its own.
  image: ""
  command: []
  args: []
  # For a worker of its own: a port with /metrics, and its startupProbe, livenessProbe and readinessProbe.
  metricsPort: 0
  probes: {}

  # Needs KEDA, and monitoring.prometheusUrl.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    # How long the work must have been less before workers leave.
    scaleDownSeconds: 300
  pod: {}

# For every pod. Each `pod` above takes the same keys: its maps are merged with these, its env, volumes and volumeMounts
# are added to these, and its other lists replace these.
pod:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  labels: {}
  annotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  imagePullSecrets: []
  # One that exists already. Tickline never calls Kubernetes, so it needs no rights.
  serviceAccountName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # If empty, each Deployment's pods prefer different nodes and zones.
  topologySpreadConstraints: []
  # On OpenShift, set the three numbers to null.
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  # The disruption budget: how many of a Deployment's pods may be evicted at once.
  maxUnavailable: 1
  # "[::]" on a cluster with IPv6.
  listenHost: 0.0.0.0

monitoring:
  # These two need the Prometheus Operator. Give them the labels that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
    # How Prometheus checks the admin's certificate, if admin.tlsSecretName is set.
    tlsConfig: {}
  rules:
    enabled: false
    labels: {}
    # Alerts to leave out, such as TicklineRunsFailed.
    disabled: []
  # The labels of this release's series, such as cluster="eu", if you scrape without the ServiceMonitor.
  selector: ""
  # Where KEDA asks for the waiting work, and the name of a TriggerAuthentication with the authModes that it needs.
  prometheusUrl: ""
  prometheusAuthentication: {name: "", authModes: ""}
