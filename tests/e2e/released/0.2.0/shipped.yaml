# Every setting of gputally, at its default. Any of them may be left out.
#
# The key `a: {b_c: ...}` is also the flag --a.b-c and the variable GPUTALLY_A_B_C. A flag beats a
# variable, which beats this file. After a change, run `gputally check-config FILE` and restart.

web:
  # host:port or "[IPv6]:port". With no host, every address.
  listen_address: ":19835"
  # The clients that may connect, such as [127.0.0.1, 10.0.0.0/8]. Empty admits everyone.
  allow: []
  config:
    # TLS and passwords, in the format that Prometheus exporters share.
    file: ""

collect:
  # How often the GPUs and the host are read, from 100ms to 1h.
  interval: 5s
  # A GPU that is silent this much longer is down.
  timeout: 10s
  # Leave runtime-suspended GPUs asleep, rather than wake them to be read.
  let_sleep: false
  # GPUs that are not read, not scheduled, and not counted as missing. By UUID, index or PCI
  # address, such as [3, "0000:1a:00.0"].
  skip_gpus: []

  # Groups of metrics.
  cuda: true      # CUDA device properties
  ecc: true       # ECC errors, remapped rows and retired pages
  xid: true       # Xid errors
  throttle: true  # Throttle reasons and temperature thresholds
  modes: true     # Performance state, modes and board info
  pcie: true      # PCIe link and traffic
  nvlink: true    # NVLink state, traffic and errors
  video: true     # Encoder and decoder utilization
  gpm: true       # SM, tensor, floating-point and DRAM activity
  mig: true       # MIG instances

health:
  # Xids, and NVSwitch's five-digit SXids, that are counted but never make a GPU unfit.
  ignore_xids: []
  # Xids that always make a GPU unfit.
  fault_xids: []

state:
  # Where faults, drains, events and usage are kept. If it cannot be written,
  # $XDG_STATE_HOME/gputally is used. Empty keeps nothing.
  directory: /var/lib/gputally
  # How long events and usage are kept.
  retain: 400d
  # When the database outgrows this, its oldest records are dropped.
  max_size: 1GiB

memory:
  # The share of host memory reported as usable, as 0.8 or 80%. It is advice, not an enforced cap.
  fraction: 1.0
  # The workload's cgroup, such as /system.slice/x.service. Its tightest limit caps the memory that
  # the fraction is taken of.
  cgroup: ""

path:
  # In a container, where the host's are mounted.
  procfs: /proc
  sysfs: /sys
  # The kubelet's log directories, whose entries name pods and containers.
  pod_logs: /var/log/pods
  container_logs: /var/log/containers
  # The dynamic loader searches for a name with no slash.
  nvml: libnvidia-ml.so.1
  # Empty means beside the gputally binary.
  cuda_probe: ""
  # The kernel log, which is read for Xids; or a FIFO or file of its records. Empty means not to.
  kmsg: /dev/kmsg
  # The directory of scontrol and squeue. Empty means that they are on the PATH.
  slurm: ""
  # Slurm's gres.conf, which tells its order of the GPUs. Empty means where Slurm keeps it.
  gres_conf: ""

owners:
  # Attribute GPU time, energy and memory to those who use them.
  enabled: true
  # The labels that tell owners apart. Leave out user to export no user names.
  labels: [user, account, slurm_job, array_task, namespace, pod, container, unit]
  # A new owner's counters show 0 this long. Keep it above the scrape interval.
  settle: 75s
  # They stay this long after the owner has gone.
  retain: 5m
  # The most pairs of owner and GPU. The rest are counted together as "other".
  max_series: 1000
  # A directory that says which jobs hold which GPUs, in dcgm-exporter's job-mapping format.
  job_map_dir: ""
  # Ask Slurm for the user, account and GPUs of each job whose cgroup appears.
  slurm: true
  # Slurm's name for this node. Empty means the short host name.
  slurm_node: ""
  # The GPUs in Slurm's order, such as [nvidia2, nvidia0], if the log says that it cannot be told.
  slurm_gpus: []

control:
  # How the other commands reach the daemon. Empty means no socket.
  socket: /run/gputally/gputally.sock

scheduler:
  # The pool "default" always exists and holds every GPU.
  pools:
    # dpu: {devices: 4}     # Any four interchangeable devices, 0 to 3.
    # fast: {gpus: [0, 1]}  # GPUs, by index or UUID.

compat:
  # Also export metrics under dcgm-exporter's names.
  dcgm: false

log:
  # debug, info, warning or error.
  level: info
