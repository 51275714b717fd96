# Required: an image that you built from deploy/docker/Dockerfile, with its tag.
image: ""
imagePullSecrets: []

# Required: the region that these nodes are in, or for a POP the nearest.
region: ""
# Required with cores: where workspaces start. It is the same everywhere, for good.
homeRegion: ""
# HOST:PORT of some nodes' gossip in other releases. A POP needs it.
join: []

# storage, core, tiering and edge each give flags in three ways:
#   settings: {FLAG: VALUE}   as --FLAG=VALUE; a list is joined with commas
#   secrets:  {FLAG: SECRET}  as --FLAG-file, from the key FLAG of that Secret
#   files:    {FLAG: SECRET}  likewise, for a flag that itself names a file, such as cassandra-ca

# For both cores and tiering nodes. settings.cassandra is required with either.
storage:
  settings: {}
  secrets: {}
  files: {}

core:
  replicas: 0
  settings: {}
  secrets: {}
  files: {}
  resources:
    requests: {cpu: "1", memory: 1Gi}
  nodeSelector: {}
  tolerations: []

tiering:
  replicas: 0
  settings: {}
  secrets: {}
  files: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

edge:
  replicas: 2
  # Required: clients are told to reach each edge at https://POD.DOMAIN.
  domain: ""
  # Required: a kubernetes.io/tls Secret for *.DOMAIN, and for the name that clients start from.
  tlsSecret: ""
  drainSeconds: 30
  service:
    type: LoadBalancer
    annotations: {}
  settings: {}
  # secrets.token-secret or settings.jwks-url is required.
  secrets: {}
  files: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

podAnnotations: {}
