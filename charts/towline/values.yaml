# The operator's image, built from the Dockerfile at the root of the repository.
image:
  repository: "" # Required.
  tag: "" # Default: the chart's appVersion.
  pullPolicy: IfNotPresent

# Goes in front of the repositories of both images, as in registry.example.com/mirror.
imageRegistry: ""
imagePullSecrets: [] # As in a pod: [{name: registry}]

# Default: every namespace. With a list, the operator gets a Role in each, and no ClusterRole is made.
watchNamespaces: []
# Turn this off if another release, or the cluster's administrator, looks after the CRDs.
installCRDs: true

operator:
  # One replica holds the Lease and works; the others stand by.
  replicas: 2
  # Lets a node drain take only one replica at a time.
  disruptionBudget: true
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

valkey:
  # Turn this off to bring your own Redis, with a Secret named towline-redis in each namespace.
  enabled: true
  image:
    repository: valkey/valkey
    tag: "9"
    pullPolicy: IfNotPresent
  # A Secret in the release's namespace, with the key `password`. Default: the chart makes one.
  existingSecret: ""
  storage:
    size: 8Gi
    className: "" # Default: the cluster's default class.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    # Jobs may fill half of this. Valkey needs the rest while it rewrites its log.
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitors: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
  dashboard: false
  # For all three, as in {release: kube-prometheus-stack}.
  labels: {}
