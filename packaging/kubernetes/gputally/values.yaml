image:
  # Required. Build the Dockerfile and push it to your registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The NVIDIA container runtime, which gives the pod the driver. Empty if it is the nodes' default.
runtimeClassName: nvidia

port: 19835

# The content of gputally.yaml, such as {memory: {fraction: 0.9}}. `port` sets web.listen_address.
config: {}

# A Secret whose key web.yml is a web.config.file, with its certificates and keys beside it.
webConfigSecret: ""

host:
  # Mounts /var/log/containers, whose file names name the pods. Else they go by their ids.
  containerLogs: true
  # Mounts /etc/passwd, which names the users. Else most go by their numbers.
  passwd: true
  # Where each node keeps its known GPUs, faults and events. An init container that runs as root
  # gives the directory to gputally's user, so its path must contain "gputally". Empty keeps
  # nothing: a new pod forgets every fault.
  stateDirectory: /var/lib/gputally-kubernetes
  # Adds a privileged container that copies /dev/kmsg to gputally. Without it, gputally misses
  # NVSwitch errors and the Xids that are only in the kernel log, such as 119.
  kernelLog: false

# Ask for no nvidia.com/gpu here: that would take a GPU from the scheduler.
resources:
  requests:
    cpu: 10m
    memory: 128Mi
  limits:
    memory: 512Mi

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

# These two need the Prometheus Operator. `labels` are for your Prometheus's selectors.
podMonitor:
  enabled: false
  labels: {}
  # Keep it below owners.settle (75s).
  interval: 15s
  # More keys for the endpoint, such as scheme, tlsConfig and basicAuth. Its relabelings come after
  # the chart's.
  endpoint: {}

rules:
  enabled: false
  labels: {}
