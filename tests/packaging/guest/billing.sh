# shellcheck shell=bash
# The checks of guest/slurm in which a job's cgroup, or gputally's own run, is not the job's life.
# shellcheck disable=SC2317 # `eventually` calls the inner functions.

# has_run JOB SECONDS
has_run() { (($(date +%s) - $(job_field "$1" %S) >= $2)); }
# In version 1, that of the controller by which Slurm tracks processes.
cgroup_of() {
  local tree=/sys/fs/cgroup
  [[ ! -d $tree/freezer ]] || tree+=/freezer
  find $tree -type d -name "job_$1"
}

check_stop() {
  local before during
  step "a job is billed through a stop, and one that began in it from its start"
  before=$(submit alice -A physics --gres=gpu:1)
  is_billed "$before" 1 alice physics
  eventually 120 reaches owner_held_seconds_total "$before" 10
  systemctl stop gputally
  during=$(submit bob -A chem --gres=gpu:2)
  eventually 120 test -e "/tmp/jobs/$during.minors"
  eventually 120 has_run "$during" 45
  restart_gputally
  is_billed "$before" 1 alice physics
  is_billed "$during" 2 bob chem
  end_all_jobs
  held_as_long_as_it_ran "$before"
  held_as_long_as_it_ran "$during"
}

check_leftovers() {
  local empty stuck process job next
  step "a job ends though its cgroup stays, empty or with a process in it"
  empty=$(submit alice -A physics --gres=gpu:1)
  stuck=$(submit alice -A physics --gres=gpu:1)
  for job in "$empty" "$stuck"; do
    is_billed "$job" 1 alice physics
    mkdir "$(cgroup_of "$job")/left"
  done
  sleep infinity &
  process=$!
  echo $process >"$(cgroup_of "$stuck")/left/cgroup.procs"
  end_all_jobs
  [[ -n $(cgroup_of "$empty") && -n $(cgroup_of "$stuck") ]] || fail "Slurm removed the cgroups"

  step "the next job has all of their GPUs' time, also across a restart"
  next=$(submit bob -A chem --gres=gpu:2)
  is_billed "$next" 2 bob chem
  [[ $(gpus_of "$next") == "$( (gpus_of "$empty" && gpus_of "$stuck") | sort | xargs)" ]] ||
    fail "Slurm gave it other GPUs"
  restart_gputally
  is_billed "$next" 2 bob chem
  eventually 120 has_run "$next" 45
  source_up slurm 1 || fail "the source is down"
  end_all_jobs
  for job in "$empty" "$stuck" "$next"; do held_as_long_as_it_ran "$job"; done
  kill $process
}

check_root_process() {
  local job gpu process
  step "a job that works through a process of root outside its cgroup has all of the time"
  job=$(submit alice -A physics --gres=gpu:1)
  is_billed "$job" 1 alice physics
  gpu=$(gpus_of "$job")
  sleep infinity &
  process=$!
  fake start "$gpu" $process
  eventually 120 reaches owner_busy_seconds_total "$job" 30
  ! publishes 'owner_.*user="root"' || fail "root was charged"
  fake stop "$gpu" $process
  kill $process
  end_all_jobs
  held_as_long_as_it_ran "$job"
}

check_include() {
  local first second
  step "gres.conf only includes a file, whose types and device files are out of order"
  mv /etc/slurm/gres.conf .
  echo 'include nodes-gres.conf' >/etc/slurm/gres.conf
  cat >/etc/slurm/nodes-gres.conf <<END
NodeName=node1 Name=gpu Type=h100 File=/dev/elsewhere[0-1]
NodeName=node2 Name=gpu Type=h100 File=/dev/nvidia[4-7]
NodeName=node2 Name=gpu Type=a100 File=/dev/nvidia[2-3]
NodeName=node2 Name=gpu Type=a100 File=/dev/nvidia[0-1]
NodeName=node2 Name=shard Count=8 File=/dev/nvidia[6-7]
END
  reconfigure
  first=$(submit alice -A physics --gres=gpu:a100:1)
  is_billed "$first" 1 alice physics
  second=$(submit bob -A chem --gres=gpu:a100:2,gpu:h100:1)
  is_billed "$second" 3 bob chem
  source_up slurm 1 || fail "the source is down"
  eventually 120 reaches owner_held_seconds_total "$second" 10
  end_all_jobs
  held_as_long_as_it_ran "$first"
  held_as_long_as_it_ran "$second"
  mv gres.conf /etc/slurm
  reconfigure
}

check_between_steps() {
  local job idle ran
  step "without PrologFlags=Contain, an salloc holds its GPU before, between and after its steps"
  sed -i 's/^PrologFlags=/#&/' /etc/slurm/slurm.conf
  reconfigure
  restart_gputally # Else it would learn of that only within the hour.
  as bob salloc -Q -J steps -A math --gres=gpu:1 sleep infinity &
  is_granted() { job=$(squeue -h -t running -n steps -o %A | grep .); }
  eventually 120 is_granted
  as alice salloc -Q -J idle -A physics --gres=gpu:1 sleep infinity &
  is_granted_too() { idle=$(squeue -h -t running -n idle -o %A | grep .); }
  eventually 120 is_granted_too
  eventually 120 has_run "$job" 20
  [[ -z $(cgroup_of "$job") ]] || fail "it has a cgroup with no step"
  for _ in 1 2; do
    as bob srun --jobid="$job" /check/job 12
    ran=$(($(date +%s) - $(job_field "$job" %S)))
    eventually 120 has_run "$job" $((ran + 20))
  done
  step "so does one that never runs a step"
  # It opens no device, so only Slurm can tell its GPU. Positions are minor numbers here.
  scontrol show job -d "$idle" | sed -n 's/.*(IDX:\([0-9]\)).*/\1/p' >"/tmp/jobs/$idle.minors"
  eventually 300 reaches owner_held_seconds_total "$idle" 10
  end_all_jobs
  for job in "$job" "$idle"; do
    ran=$(($(job_field "$job" %e) - $(job_field "$job" %S)))
    eventually 300 reaches owner_held_seconds_total "$job" $((ran - 10))
    held_as_long_as_it_ran "$job"
  done
  sed -i 's/^#PrologFlags=/PrologFlags=/' /etc/slurm/slurm.conf
  reconfigure
}
