# Build deploy/Dockerfile and push it to a registry of your own. The default is no registry's: it
# names an image that was loaded onto the nodes, as with `kind load docker-image`.
image:
  repository: localhost/salar
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With neither of these, one pod keeps its data on a volume. With one, the pods keep no data.
engine:
  # cassandra://HOST,HOST/KEYSPACE or bigtable://PROJECT/INSTANCE
  url: ""
  # A Secret whose key "url" holds that, for one that contains a password. Cassandra's
  # credentials can also come from variables, under env.
  existingSecret: ""

# 1 without an engine, and 3 with one, if left out.
replicas: null

# The volume of a pod without an engine. It outlives the release.
persistence:
  size: 50Gi
  storageClass: ""

# Salar keeps within the memory limit.
resources:
  requests: {cpu: 500m, memory: 2Gi}
  limits: {memory: 2Gi}

# Salar's configuration file; docs/configuration.md has the keys. The chart sets the addresses,
# the data folder and the engine.
config: {}

# Files beside the configuration, by name, such as the rule files that it lists.
files: {}

# Tokens that the chart makes at the first install and keeps in the Secret NAME-tokens. To keep
# them it must read that Secret, which `helm template` and Argo CD cannot: there, set this to null
# and list the hashes of your own under config.tokens.
generatedTokens:
  write: {tenant: default, rights: [write]}
  read: {tenant: default, rights: [read]}
  scrape: {tenant: "*", rights: [read]}
  admin: {tenant: "*", rights: [write, read, admin]}

tls:
  # A kubernetes.io/tls Secret. It turns on TLS for both ports.
  existingSecret: ""

service:
  type: ClusterIP
  annotations: {}

serviceAccount:
  # Such as iam.gke.io/gcp-service-account, for Cloud Bigtable.
  annotations: {}

monitoring:
  # For the Prometheus operator.
  serviceMonitor:
    enabled: false
    # The token with which it scrapes; the generated "scrape" if empty.
    credentials: {}
    tlsConfig: {}
  # --set-file monitoring.alerts=deploy/monitoring/alerts.yml makes a PrometheusRule.
  alerts: ""
  # --set-file monitoring.dashboard=deploy/monitoring/dashboard.json makes a ConfigMap for Grafana's sidecar.
  dashboard: ""
  # The labels by which your Prometheus selects monitors and rules.
  labels: {}

# These go into the pod as they are.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
