# The operator's image, built from the Dockerfile at the root of the repository.
image:
  repository: "" # Required.
  tag: "" # Default: the chart's appVersion.
  pullPolicy: IfNotPresent

operator:
  # One replica holds the Lease and works; the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}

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
