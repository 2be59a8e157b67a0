# docs/kubernetes.md has examples.

# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Names of Secrets.
  pullSecrets: []

# Environment variables of every pod: any setting in docs/settings.md, and others such as OTEL_*.
# A value is text, a number, or {secret: NAME, key: KEY} for a key of an existing Secret.
env: {}

# Each entry, {secret: NAME} or {configMap: NAME}, is mounted in every pod at /etc/cashout/ENTRY.
files: {}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 512Mi}

# Each of these also takes `env`, `files`, `resources` and `imageTag` for its own pods.
# A service with no replicas is left out. `maxReplicas` is KEDA's limit.
migrate: {}
quote: {replicas: 2, maxReplicas: 6}
commit: {replicas: 2, maxReplicas: 6}
notifier: {replicas: 2, maxReplicas: 6}
gateway: {replicas: 2}
# Give it two, and a provider's settings from docs/feeds.md.
feed: {replicas: 0}

# Use "::" in an IPv6 cluster.
listenAddress: 0.0.0.0
# An existing ServiceAccount. The services never call the Kubernetes API.
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
# The Dockerfile's user. Set these to null on a platform that assigns its own.
podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}

# Scale quote, commit and the notifier on their consumer lag. Needs KEDA.
keda:
  enabled: false
  # Waiting records for each replica.
  lagThreshold: 500
  # The name of an existing TriggerAuthentication, for a Kafka with SASL or TLS.
  authentication: ""

# These need the Prometheus Operator.
prometheus:
  scrape: false
  alerts: false
  # Where your team reads the docs folder. Each alert links to its steps under it.
  docsUrl: ""
  # The labels by which your Prometheus selects PodMonitors and PrometheusRules.
  labels: {}
