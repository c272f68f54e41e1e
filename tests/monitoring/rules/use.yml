rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: Memory use warns only above the usable share
    interval: 1m
    input_series:
      - series: 'gputally_host_memory_physical_bytes{job="gputally",instance="a"}'
        values: 10240x40
      - series: 'gputally_host_memory_usable_bytes{job="gputally",instance="a"}'
        values: 8192x40
      - series: 'gputally_host_memory_available_bytes{job="gputally",instance="a"}'
        values: 2048x19 1024x20
    alert_rule_test:
      - {eval_time: 19m, alertname: GputallyHostMemoryOverBudget, exp_alerts: []}
      - eval_time: 30m
        alertname: GputallyHostMemoryOverBudget
        exp_alerts:
          - exp_labels: {severity: warning, job: gputally, instance: a}
            exp_annotations:
              summary: "a uses 1kiB more memory than its budget."
              runbook: docs/alerts.md#gputallyhostmemoryoverbudget

  - name: The hour starts when the owner comes, not when the GPU fell idle
    interval: 1m
    input_series:
      - series: 'gputally_gpu_observed_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+60x130
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x130
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: _x65 1x65
    alert_rule_test:
      - {eval_time: 64m, alertname: GputallyGpuHeldButIdle, exp_alerts: []}
      - {eval_time: 120m, alertname: GputallyGpuHeldButIdle, exp_alerts: []}
      - eval_time: 125m
        alertname: GputallyGpuHeldButIdle
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "0", uuid: GPU-0, user: ada}
            exp_annotations:
              summary: "ada has held GPU 0 on a for over an hour without using it."
              runbook: docs/alerts.md#gputallygpuheldbutidle

  - name: An allocation with no process is held too
    interval: 1m
    input_series:
      - series: 'gputally_gpu_observed_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+60x130
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x130
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",slurm_job="7"}'
        values: 0x130
    alert_rule_test:
      - eval_time: 65m
        alertname: GputallyGpuHeldButIdle
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "0", uuid: GPU-0, slurm_job: "7"}
            exp_annotations:
              summary: "7 has held GPU 0 on a for over an hour without using it."
              runbook: docs/alerts.md#gputallygpuheldbutidle

  - name: A working owner is not idle, however long its counters read 0
    interval: 1m
    input_series:
      - series: 'gputally_gpu_observed_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+60x130
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+3x130
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: 1x130
      - series: 'gputally_owner_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: 0x130
    alert_rule_test:
      - {eval_time: 130m, alertname: GputallyGpuHeldButIdle, exp_alerts: []}

  - name: A GPU that is not observed is not idle
    interval: 1m
    input_series:
      - series: 'gputally_gpu_observed_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 60x130
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x130
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: 1x130
    alert_rule_test:
      - {eval_time: 130m, alertname: GputallyGpuHeldButIdle, exp_alerts: []}

  - name: MIG instances are judged one by one
    interval: 1m
    input_series:
      - series: 'gputally_mig_profiled_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="1"}'
        values: 0+60x70
      - series: 'gputally_mig_graphics_active_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="1"}'
        values: 0x70
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="1",pod="p1"}'
        values: 1x70
      - series: 'gputally_mig_profiled_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="2"}'
        values: 0+60x70
      - series: 'gputally_mig_graphics_active_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="2"}'
        values: 0+50x70
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",mig_instance="2",pod="p2"}'
        values: 1x70
    alert_rule_test:
      - eval_time: 65m
        alertname: GputallyGpuHeldButIdle
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "0", uuid: GPU-0, mig_instance: "1", pod: p1}
            exp_annotations:
              summary: "p1 has held GPU 0 on a for over an hour without using it."
              runbook: docs/alerts.md#gputallygpuheldbutidle

  - name: A job that only encodes video is not idle
    interval: 1m
    input_series:
      - series: 'gputally_gpu_observed_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0+60x130
      - series: 'gputally_gpu_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0x130
      - series: 'gputally_gpu_encoder_utilization_ratio{job="gputally",instance="a",gpu="0",uuid="GPU-0"}'
        values: 0.4x130
      - series: 'gputally_owner_processes{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: 1x130
    alert_rule_test:
      - {eval_time: 125m, alertname: GputallyGpuHeldButIdle, exp_alerts: []}

  - name: A stall names whose kernel it is, and no idle neighbour
    interval: 1m
    input_series:
      - series: 'gputally_gpu_state{job="gputally",instance="a",gpu="0",uuid="GPU-0",state="stalled"}'
        values: _x10 1x30
      - series: 'gputally_owner_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada",slurm_job="7"}'
        values: 0+60x40
      - series: 'gputally_owner_busy_seconds_total{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="bob"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 20m, alertname: GputallyGpuStalled, exp_alerts: []}
      - eval_time: 30m
        alertname: GputallyGpuStalled
        exp_alerts:
          - exp_labels:
              {severity: warning, job: gputally, instance: a, gpu: "0", uuid: GPU-0, user: ada, slurm_job: "7"}
            exp_annotations:
              summary: "The job 7 of ada keeps GPU 0 on a busy but computes nothing."
              runbook: docs/alerts.md#gputallygpustalled

  - name: An idle owner's memory beside another's work is reported after an hour
    interval: 1m
    input_series:
      - series: 'gputally_owner_idle_memory_bytes{job="gputally",instance="a",gpu="0",uuid="GPU-0",user="ada"}'
        values: 0x10 42949672960x70
    alert_rule_test:
      - {eval_time: 65m, alertname: GputallyOwnerIdleWithMemory, exp_alerts: []}
      - eval_time: 75m
        alertname: GputallyOwnerIdleWithMemory
        exp_alerts:
          - exp_labels: {severity: info, job: gputally, instance: a, gpu: "0", uuid: GPU-0, user: ada}
            exp_annotations:
              summary: "ada has held 40GiB on GPU 0 of a for over an hour without working, while another uses it."
              runbook: docs/alerts.md#gputallyowneridlewithmemory
