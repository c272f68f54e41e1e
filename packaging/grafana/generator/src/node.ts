import { frame, labelVariable } from "./frame.js";
import { type Column, figure, graph, list, namesNotice, NO_NAMES } from "./panels.js";
import { OWNER, OWNER_TITLES, Scope } from "./queries.js";

const q = new Scope('job=~"$job", instance="$instance"');
const GPU = "GPU {{gpu}}";

function ofGpu(title: string, metric: string, unit?: Column["unit"], matcher?: string): Column {
  return { title, unit, expr: `max by (gpu, uuid) (${q.metric(metric, matcher)})` };
}

function speed(title: string, of: "bytes" | "operations", part: string): Column {
  const series = q.metric(`gpu_test_${of}_per_second`, `part="${part}"`);
  return { title, unit: of === "bytes" ? "Bps" : "ops", expr: `max by (gpu) (${series})` };
}

function activity(counter: string): string {
  return q.share(counter, "gpu_profiled_seconds_total", "gpu");
}

const summary = [
  figure({
    title: "Driver",
    description: "The driver's status. docs/health.md says what each means.",
    expr: `${q.metric("driver_status")} * ignoring (status) group_left () (1 - ${q.metric("driver_up")})`,
    label: "status",
    alarm: "red",
  }),
  figure({
    title: "Driver version",
    description: "Absent while the driver does not answer.",
    expr: q.metric("driver_info"),
    label: "version",
  }),
  figure({
    title: "Unhealthy GPUs",
    description: "GPUs that are not fit for work.",
    expr: `sum(1 - ${q.metric("gpu_healthy")})`,
    alarm: "red",
  }),
  figure({
    title: "Busy",
    description: "Share of the node's observed GPU time in which work ran.",
    expr: q.busy(),
    unit: "percentunit",
  }),
  figure({
    title: "Host memory budget used",
    description: "Physical less available memory, against the usable figure.",
    expr:
      `(${q.metric("host_memory_physical_bytes")} - ${q.metric("host_memory_available_bytes")})` +
      ` / ${q.metric("host_memory_usable_bytes")}`,
    unit: "percentunit",
    alarm: "orange",
  }),
  figure({
    title: "Jobs waiting",
    description: "In gputally run --wait.",
    expr: `sum(${q.metric("scheduler_waiting_jobs")})`,
    alarm: "orange",
  }),
  list({
    title: "GPUs",
    description: "A GPU that is down has no readings.",
    labels: { gpu: "GPU", name: "Model", uuid: "UUID" },
    columns: [
      { expr: `max by (gpu, uuid, name) (${q.metric("gpu_info")})` },
      ofGpu("Healthy", "gpu_healthy", "bool_yes_no"),
      { title: "Busy", expr: q.busy("gpu, uuid"), unit: "percentunit" },
      ofGpu("Memory used", "gpu_memory_used_bytes", "bytes"),
      ofGpu("Memory", "gpu_memory_total_bytes", "bytes"),
      ofGpu("Temperature", "gpu_temperature_celsius", "celsius"),
      ofGpu("Power", "gpu_power_watts", "watt"),
      ofGpu("Power limit", "gpu_power_limit_watts", "watt"),
    ],
  }),
  namesNotice(q.withholding(), "This node withheld names in this time range."),
  list({
    title: "Owners",
    description: "Who holds each GPU now. With 0 processes it is only allocated to them.",
    width: 16,
    empty: NO_NAMES,
    labels: { gpu: "GPU", ...OWNER_TITLES },
    columns: [
      { title: "Processes", expr: `sum by (gpu, ${OWNER}) (${q.metric("owner_processes")})` },
      {
        title: "Memory",
        expr: `sum by (gpu, ${OWNER}) (${q.metric("owner_memory_bytes")})`,
        unit: "bytes",
      },
    ],
  }),
  list({
    title: "Why unhealthy",
    description: "docs/health.md says what to do about each reason.",
    width: 8,
    empty: "All GPUs are healthy",
    labels: { gpu: "GPU", reason: "Reason" },
    columns: [{ expr: `max by (gpu, reason) (${q.metric("gpu_unhealthy_reason")})` }],
  }),
];

const fitness = [
  list({
    title: "Why weak",
    description: "A weak GPU works, but worse than it should. gputally status has the remedy.",
    width: 6,
    empty: "No GPU is weak",
    labels: { gpu: "GPU", reason: "Reason" },
    columns: [{ expr: `max by (gpu, reason) (${q.metric("gpu_weak_reason")})` }],
  }),
  list({
    title: "Last test",
    description:
      "From gputally test. It checks every result, so the SMs' speeds are far below the data " +
      "sheet's: compare them only between GPUs.",
    width: 18,
    empty: "No GPU has been tested",
    labels: { gpu: "GPU", result: "Result" },
    columns: [
      { expr: `max by (gpu, result) (${q.metric("gpu_test_result")})` },
      {
        title: "Age",
        expr: `time() - max by (gpu) (${q.metric("gpu_test_timestamp_seconds")})`,
        unit: "s",
      },
      speed("Memory reads", "bytes", "memory_read"),
      speed("Copies in", "bytes", "copy_to_gpu"),
      speed("Copies out", "bytes", "copy_from_gpu"),
      speed("FP32", "operations", "fp32"),
      speed("Tensor", "operations", "tensor"),
      { title: "Clock", expr: `max by (gpu) (${q.metric("gpu_test_clock_hertz")})`, unit: "hertz" },
    ],
  }),
];

const load = [
  graph({
    title: "Busy",
    description: "Share of the time in which a kernel or a copy ran. Absent in MIG mode.",
    unit: "percentunit",
    lines: { [GPU]: q.busy("gpu") },
  }),
  graph({
    title: "GPU memory used",
    description: "Allocated by processes.",
    unit: "bytes",
    lines: { [GPU]: q.metric("gpu_memory_used_bytes") },
  }),
  graph({
    title: "SM active",
    description: "Share of the multiprocessors with work. Far below busy, kernels are too small.",
    width: 8,
    empty: "Needs Hopper or later",
    unit: "percentunit",
    lines: { [GPU]: activity("gpu_sm_active_seconds_total") },
  }),
  graph({
    title: "Tensor active",
    description: "Share of the time in which the tensor cores worked.",
    width: 8,
    empty: "Needs Hopper or later",
    unit: "percentunit",
    lines: { [GPU]: activity("gpu_tensor_active_seconds_total") },
  }),
  graph({
    title: "Memory bandwidth",
    description: "Against its peak.",
    width: 8,
    empty: "Needs Hopper or later",
    unit: "percentunit",
    lines: { [GPU]: activity("gpu_dram_active_seconds_total") },
  }),
  graph({
    title: "PCIe traffic",
    description: "Both directions together.",
    width: 8,
    empty: "Needs Hopper or later",
    unit: "Bps",
    lines: { [GPU]: `sum by (gpu) (${q.rate("gpu_pcie_bytes_total")})` },
  }),
  graph({
    title: "NVLink traffic",
    description: "Both directions of all links together.",
    width: 8,
    empty: "No NVLink",
    unit: "Bps",
    lines: { [GPU]: `sum by (gpu) (${q.rate("gpu_nvlink_bytes_total")})` },
  }),
  graph({
    title: "MIG instances active",
    description: "Share of the time in which a kernel ran, on Hopper and later.",
    width: 8,
    empty: "No MIG activity",
    unit: "percentunit",
    lines: {
      "GPU {{gpu}} instance {{mig_instance}}": q.share(
        "mig_graphics_active_seconds_total",
        "mig_profiled_seconds_total",
        "gpu, mig_instance",
      ),
    },
  }),
];

const hardware = [
  graph({
    title: "Temperature",
    description: "Of each chip, and the lowest at which one of them slows down.",
    unit: "celsius",
    lines: {
      [GPU]: q.metric("gpu_temperature_celsius"),
      Slowdown: `min(${q.metric("gpu_temperature_threshold_celsius", 'threshold="slowdown"')})`,
    },
  }),
  graph({
    title: "Power",
    description: "From the energy counter, so peaks between scrapes count.",
    unit: "watt",
    lines: { [GPU]: q.rate("gpu_energy_joules_total") },
  }),
  graph({
    title: "SM clock",
    description: "One busy GPU below the others holds back a job that uses them all.",
    unit: "hertz",
    lines: { [GPU]: q.metric("gpu_clock_hertz", 'clock="sm"') },
  }),
  graph({
    title: "Throttling",
    description: "Share of the time with clocks held down. A power cap under load is normal.",
    empty: "None",
    unit: "percentunit",
    lines: { "GPU {{gpu}} {{reason}}": `${q.rate("gpu_throttled_seconds_total")} > 0` },
  }),
  list({
    title: "Links and memory errors",
    description: "An idle GPU lowers its PCIe generation. ECC counts are since the driver loaded.",
    labels: { gpu: "GPU", uuid: "UUID" },
    columns: [
      ofGpu("PCIe gen", "gpu_pcie_generation"),
      ofGpu("Max gen", "gpu_pcie_max_generation"),
      ofGpu("Lanes", "gpu_pcie_lanes"),
      ofGpu("Max lanes", "gpu_pcie_max_lanes"),
      ofGpu("Replays", "gpu_pcie_replays_total"),
      { title: "NVLinks up", expr: `sum by (gpu, uuid) (${q.metric("gpu_nvlink_up")})` },
      ofGpu("ECC corrected", "gpu_ecc_errors_total", "none", 'type="corrected"'),
      ofGpu("ECC uncorrected", "gpu_ecc_errors_total", "none", 'type="uncorrected"'),
      {
        title: "Remapped rows",
        expr: `sum by (gpu, uuid) (${q.metric("gpu_remapped_rows_total")})`,
      },
    ],
  }),
];

const host = [
  graph({
    title: "Host memory against its budget",
    description: "The budget is memory.fraction of the host's or cgroup's memory. It is advice.",
    width: 24,
    unit: "bytes",
    lines: {
      Used: `${q.metric("host_memory_physical_bytes")} - ${q.metric("host_memory_available_bytes")}`,
      Budget: q.metric("host_memory_usable_bytes"),
      Physical: q.metric("host_memory_physical_bytes"),
    },
  }),
];

const cuda = [
  list({
    title: "CUDA properties",
    description: "From cudaDeviceProp. A board in MIG mode has none.",
    labels: { gpu: "GPU", name: "Model", compute_capability: "Capability", uuid: "UUID" },
    columns: [
      { expr: `max by (gpu, uuid, name, compute_capability) (${q.metric("cuda_info")})` },
      ofGpu("Memory", "cuda_global_memory_bytes", "bytes"),
      ofGpu("SMs", "cuda_multiprocessors"),
      ofGpu("Clock", "cuda_clock_hertz", "hertz"),
      ofGpu("Memory clock", "cuda_memory_clock_hertz", "hertz"),
      ofGpu("L2 cache", "cuda_l2_cache_bytes", "bytes"),
      ofGpu("Shared / block", "cuda_shared_memory_per_block_bytes", "bytes"),
      ofGpu("Registers / block", "cuda_registers_per_block"),
      ofGpu("Threads / block", "cuda_max_threads_per_block"),
      ofGpu("Warp", "cuda_warp_size"),
    ],
  }),
];

const DEVICE = "{{pool}} {{device}}";
const scheduler = [
  graph({
    title: "Leases",
    description: "Jobs that gputally run has put on each GPU.",
    unit: "none",
    stacked: true,
    lines: { "{{device}}": q.metric("scheduler_leases", 'pool="default"') },
  }),
  graph({
    title: "Picks",
    description: "How often gputally next chose each device.",
    unit: "ops",
    lines: { [DEVICE]: q.rate("scheduler_picks_total") },
  }),
  graph({
    title: "Reported busy time",
    description: "Seconds a second, as clients reported with mark-busy.",
    unit: "none",
    lines: { [DEVICE]: q.rate("scheduler_busy_seconds_total") },
  }),
  graph({
    title: "Backlog",
    description: "Reported busy time beyond that of the pool's least busy device.",
    unit: "s",
    lines: { [DEVICE]: q.metric("scheduler_backlog_seconds") },
  }),
];

export const node = frame({
  name: "Node",
  description: "One node: each GPU, host memory, CUDA properties and the scheduler.",
  from: "now-1h",
  refresh: "30s",
  variables: [labelVariable("instance", "Node", 'gputally_build_info{job=~"$job"}', "instance")],
  rows: {
    Now: summary,
    Load: load,
    Hardware: hardware,
    "Weak GPUs and tests": fitness,
    Host: host,
    CUDA: cuda,
    Scheduler: scheduler,
  },
});
