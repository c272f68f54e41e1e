# shellcheck shell=bash
# A Slurm cluster for guest/slurm, and what compares its jobs with gputally's series. This machine
# is node2. node1 is a second slurmd, whose GPUs stand at other positions.

health_check=/usr/share/gputally/slurm/health-check

start_cluster() {
  local minor
  for minor in {0..7}; do mknod -m 666 "/dev/nvidia$minor" c 195 "$minor"; done
  for minor in 0 1; do mknod -m 666 "/dev/elsewhere$minor" c 196 "$minor"; done
  install -d -m 1777 /tmp/jobs
  hostname node2
  # Slurm resolves no name while 127.0.0.1 is the only address.
  ip address add 127.0.0.2/8 dev lo
  echo '127.0.0.2 node2' >>/etc/hosts
  cat >/etc/slurm/slurm.conf <<END
ClusterName=check
SlurmctldHost=node2(127.0.0.2)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/%n
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
PrologFlags=Contain
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
MinJobAge=3600
# Ids that no other figure resembles, so that any output can be searched for one.
FirstJobId=7654321
# A requeued job waits for its last credential to expire.
AuthInfo=cred_expire=20
GresTypes=gpu,shard
HealthCheckProgram=$health_check
NodeName=node1 NodeAddr=127.0.0.2 Port=6819 CPUs=8 Gres=gpu:h100:2 State=DOWN
NodeName=node2 NodeAddr=127.0.0.2 Port=6818 CPUs=8 Gres=gpu:a100:4,gpu:h100:4,shard:8
PartitionName=here Nodes=node2 Default=YES
PartitionName=both Nodes=node[1-2]
END
  cat >/etc/slurm/gres.conf <<END
NodeName=node1 Name=gpu Type=h100 File=/dev/elsewhere[0-1]
NodeName=node2 Name=gpu Type=a100 File=/dev/nvidia[0-3]
NodeName=node2 Name=gpu Type=h100 File=/dev/nvidia[4-7]
NodeName=node2 Name=shard Count=8 File=/dev/nvidia[6-7]
END
  printf 'CgroupAutomount=yes\nConstrainDevices=yes\n' >/etc/slurm/cgroup.conf
  install -d -o slurm -g slurm /var/lib/slurm/{slurmctld,node1,node2}
  systemctl start munge
  systemctl start slurmctld slurmd
  eventually 180 in_service
}

# Both slurmds share one tree of cgroups, so this one learns its jobs from a job map.
start_gputally_of_node1() {
  local node
  mkdir -p /run/node1/jobs
  systemd-run -q --unit=fake-node1 -E LD_LIBRARY_PATH=/check/lib -p StandardOutput=file:/run/node1/path \
    /check/busy_node 2 1
  eventually 60 test -s /run/node1/path
  node=$(</run/node1/path)
  systemd-run -q --unit=gputally-node1 gputally serve --config.file=/dev/null \
    --web.listen-address=127.0.0.2:19836 --control.socket=/run/node1/socket \
    --state.directory=/run/node1/state --owners.job-map-dir=/run/node1/jobs \
    --path.nvml="$node/libnvidia-ml.so.1" --path.procfs="$node/proc" --path.sysfs="$node/sys"
}

# reconfigure LINE...: adds to slurm.conf.
reconfigure() {
  printf '%s\n' "$@" >>/etc/slurm/slurm.conf
  systemctl restart slurmctld slurmd
  eventually 180 in_service
}

node_shows() { scontrol show node node2 | grep -E -- "$1" >/dev/null; }
in_service() { node_shows ' State=IDLE ' && ! node_shows Reason=; }
drained_for() { node_shows ' State=[^ ]*DRAIN' && node_shows "Reason=$1"; }

as() { setpriv --reuid="$1" --regid="$1" --clear-groups env -C /tmp/jobs "${@:2}"; }
# submit USER OPTION...: prints the job's id.
submit() { as "$1" sbatch --parsable "${@:2}" /check/job; }
# job_field JOB FORMAT. For the task that has its array's id, squeue lists the whole array.
job_field() {
  SLURM_TIME_FORMAT=%s squeue -h -t all -r -j "$1" -o "%A $2" | sed -n "s/^$1 //p"
}
# requests_from USER: how many the controller has had.
requests_from() { sdiag | sed -n "s/^\s*$1 .*count:\([0-9]*\).*/\1/p" | grep . || echo 0; }

# series METRIC JOB: the job's lines in the scrape, if any.
series() { scrape | { grep -E "^gputally_$1\{.*slurm_job=\"$2\"" || true; }; }
label() { sed -n "s/.*[{,]$1=\"\([^\"]*\)\".*/\1/p"; }

declare -A index_of_minor
learn_minors() {
  local line
  while read -r line; do
    index_of_minor[$(label minor <<<"$line")]=$(label gpu <<<"$line")
  done < <(scrape | grep '^gputally_gpu_info{')
}
# gpus_of JOB: NVML's indexes of the GPUs that the job could open.
gpus_of() {
  local minor
  eventually 120 test -e "/tmp/jobs/$1.minors"
  while read -r minor; do echo "${index_of_minor[$minor]}"; done <"/tmp/jobs/$1.minors" | sort | xargs
}

# allocations JOB: a line of `GPU user account array_task` for each GPU, by gputally.
allocations() {
  local line name fields
  series owner_allocated "$1" | while read -r line; do
    fields=()
    for name in gpu user account array_task; do
      if [[ $line =~ [{,]$name=\"([^\"]+)\".*\ 1$ ]]; then fields+=("${BASH_REMATCH[1]}"); fi
    done
    ((${#fields[@]} == 0)) || echo "${fields[*]}"
  done | sort
}
has_allocations() { [[ $(allocations "$1") == "$2" ]]; }
is_allocated() { [[ -n $(allocations "$1") ]]; }

# is_billed JOB COUNT USER [ACCOUNT [TASK]]: the job could open that many GPUs, and gputally gives
# just those to just that owner.
is_billed() {
  local gpus gpu
  gpus=$(gpus_of "$1")
  (($(wc -w <<<"$gpus") == $2)) || fail "Slurm gave job $1 the GPUs '$gpus', and not $2"
  eventually 60 has_allocations "$1" "$(for gpu in $gpus; do echo "$gpu ${*:3}"; done)"
  echo "job $1 (${*:3}) opened minors $(xargs <"/tmp/jobs/$1.minors"), and has GPUs $gpus"
}

nothing_is_allocated() { publishes gpu_up && ! publishes 'owner_allocated\{.* 1$'; }
end_all_jobs() {
  scancel -u alice
  scancel -u bob
  eventually 120 in_service
  eventually 60 nothing_is_allocated
}
