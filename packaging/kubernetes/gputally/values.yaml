image:
  # Required. Build the Dockerfile and push it to your registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:0123…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The name of every object. Empty means the release's name, with -gputally unless it has that word.
fullnameOverride: ""
# For every object, and the pod.
commonLabels: {}

# The NVIDIA container runtime, which gives the pod the driver. Empty if it is the nodes' default.
runtimeClassName: nvidia

gpuOperator:
  # For nodes that NVIDIA's GPU Operator runs. The pod goes only where deployLabel is "true", and
  # starts once the operator has validated the container toolkit.
  enabled: false
  # The operator waits for the pods that select on this label before it unloads the driver. Before
  # its v26.7, use nvidia.com/gpu.deploy.dcgm-exporter.
  deployLabel: nvidia.com/gpu.deploy.client
  # For its NRI mode: ask for the GPUs by annotation, and ignore runtimeClassName. Needs `enabled`.
  nri: false
  # For its DRA mode (a GPUCluster): ask for the GPUs by a claim with admin access, and ignore
  # runtimeClassName and deployLabel. Needs `enabled`, and Kubernetes 1.34.
  dra: false
  # Leave a node while the operator upgrades its driver or changes its MIG layout. This is added to
  # `affinity`, even without `enabled`, and has no effect where there is no operator.
  leaveWhilePaused: true

mig:
  # Asks the runtime for the right to read MIG instances. It grants that only to a container with
  # SYS_ADMIN in its bounding set, so that is added; the daemon's user still cannot use it. Not
  # needed with gpuOperator.nri.
  enabled: false

# The sidecar that asks the kubelet which pod was given each GPU. Without it, a pod is seen only
# while it has a process on the GPU.
kubelet:
  enabled: true
  # Under the kubelet's --root-dir.
  podResourcesDirectory: /var/lib/kubelet/pod-resources
  interval: 2s
  # If the kubelet or the sidecar is back within this time, pods are billed for the time between.
  validFor: 1m
  # DRA claims in these namespaces have admin access, as a monitor's have, and so hold no GPU.
  adminNamespaces: [gpu-operator, nvidia-gpu-operator]
  # The socket admits only uid 0.
  securityContext:
    runAsNonRoot: false
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

port: 19835
# Also serve on this port of the node, so that its own programs can ask /-/check. 0 is off.
hostPort: 0
# The address for hostPort. Empty means all of the node's.
hostIP: 127.0.0.1

# The content of gputally.yaml, such as {memory: {fraction: 0.9}}. `port` sets web.listen_address.
config: {}

# A Secret whose key web.yml is a web.config.file, with its certificates and keys beside it.
webConfigSecret: ""

# The bearer token for which gputally gives names: users, jobs and pods. The monitors below send it.
# No address is trusted, loopback included, unless `config` has web.trusted or web.allow.
token:
  enabled: true
  # A Secret with the key `token`. Empty makes one, NAME-token, whose value upgrades keep. Name your
  # own with `helm template` or Argo CD, which would make a new value at each rendering.
  existingSecret: ""

host:
  # Mounts /var/log/containers, whose file names say which pod a process is in. Else they go by
  # their ids, or count as those of the only pod that was given their GPU.
  containerLogs: true
  # Mounts /etc/passwd, which names the users. Else most go by their numbers.
  passwd: true
  # Where each node keeps its known GPUs, faults, events and usage. An init container that runs as
  # root gives the directory to gputally's user, so its path must contain "gputally". Empty keeps
  # nothing: a new pod forgets every fault and bill.
  stateDirectory: /var/lib/gputally-kubernetes
  # Adds a privileged container that copies /dev/kmsg to gputally. Without it, gputally misses
  # NVSwitch errors and the Xids that are only in the kernel log, such as 119.
  kernelLog: false

# For the daemon's container. A variable here replaces the chart's of that name.
extraArgs: []
extraEnv: []
extraVolumeMounts: []
extraVolumes: []

# Set a key to null to remove it.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 19835
  runAsGroup: 19835
  fsGroup: 19835
  seccompProfile: {type: RuntimeDefault}
# For the daemon's container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# An existing account, for a policy that goes by it. Its token is not mounted.
serviceAccountName: ""

# Ask for no nvidia.com/gpu here: that would take a GPU from the scheduler.
resources:
  requests:
    cpu: 10m
    memory: 128Mi
  limits:
    memory: 512Mi
# For each of the other containers.
helperResources:
  requests:
    cpu: 1m
    memory: 8Mi
  limits:
    memory: 64Mi

# Such as {nvidia.com/gpu.present: "true"}. The pod cannot start on a node without the runtime.
nodeSelector: {}
affinity: {}
tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Leave maxSurge at 0: a second pod on a node finds the state directory locked.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
minReadySeconds: 0

# A ClusterIP Service on `port`.
service:
  enabled: false
  labels: {}
  annotations: {}
  # With Local, a pod that asks /-/check gets the verdict of its own node.
  internalTrafficPolicy: Local

# These three need the Prometheus Operator. `labels` are for your Prometheus's selectors.
podMonitor:
  enabled: false
  labels: {}
  # Keep it below owners.settle (75s).
  interval: 15s
  # More keys for the endpoint, such as scheme, tlsConfig and basicAuth. Its relabelings and
  # metricRelabelings come after the chart's. Credentials here are sent in place of the token.
  endpoint: {}

# In place of podMonitor, with the same keys. It brings the Service with it.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  endpoint: {}

rules:
  enabled: false
  labels: {}
  # Adds the rules that give usage by team and workload, from kube-state-metrics.
  cost: true
  # The label of a pod, or else of its namespace, that names its team.
  teamLabel: team
