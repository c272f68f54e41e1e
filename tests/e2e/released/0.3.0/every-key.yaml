# Sets every key, to the values in settings.txt.
web:
  listen_address: "127.0.0.1:0"
  allow: [127.0.0.0/8, "::1"]
  trusted: [192.0.2.7]
  token_file: token
  config:
    file: web.yml
collect:
  interval: 250ms
  timeout: 20s
  let_sleep: true
  skip_gpus: [1]
  cuda: false
  ecc: false
  xid: false
  throttle: false
  modes: false
  pcie: false
  nvlink: false
  video: false
  gpm: false
  mig: false
health:
  ignore_xids: [119]
  fault_xids: [31]
  expect_gpus: 1
state:
  directory: var
  retain: 30d
  max_size: 2GiB
memory:
  fraction: 0.8
  cgroup: /jobs
path:
  procfs: proc
  sysfs: sys
  pod_logs: pods
  container_logs: containers
  nvml: ./libnvidia-ml.so.1
  cuda_probe: ./probe
  kmsg: dev/kmsg
  slurm: slurm
  gres_conf: gres.conf
owners:
  enabled: false
  visibility: own
  labels: [unit, container, pod, namespace, array_task, slurm_job, account, user]
  settle: 30s
  retain: 1h
  max_series: 500
  job_map_dir: jobs
  slurm: false
  slurm_node: node7
  slurm_gpus: [nvidia1, nvidia0]
billing:
  time_zone: Europe/Berlin
cluster:
  nodes: n1
  prometheus: "http://127.0.0.1:9"
  http_config_file: client.yml
control:
  socket: run/other.sock
scheduler:
  pools: {dpu: {devices: 4}, fast: {gpus: [0]}}
compat:
  dcgm: true
log:
  level: debug
