import { frame } from "./frame.js";
import { figure, graph, list, namesNotice, NO_NAMES } from "./panels.js";
import { OWNER, OWNER_TITLES, Scope } from "./queries.js";

const q = new Scope('job=~"$job"');
const idle = q.heldIdle("5m");
const unhealthy = `1 - ${q.metric("gpu_healthy")}`;
const heldGpus = `count(count by (instance, uuid) ${q.held()})`;
const idleOwners = `${q.metric("owner_processes")} and on (instance, uuid) (${idle}) == 1`;

const summary = [
  figure({
    title: "GPUs",
    description: "GPUs that answer.",
    expr: `sum(${q.metric("gpu_up")})`,
    width: 3,
  }),
  figure({
    title: "Unhealthy GPUs",
    description: "GPUs that are not fit for work. Those of a paused driver count as down.",
    expr: `sum(${unhealthy})`,
    alarm: "red",
  }),
  figure({
    title: "Weak GPUs",
    description: "GPUs that work, but worse than they should. They still get jobs.",
    expr: `sum(${q.weak()})`,
    width: 3,
    alarm: "orange",
  }),
  figure({
    title: "Nodes not scraped",
    description: "Their GPUs are in none of the other figures.",
    expr: 'sum(1 - up{job=~"$job"})',
    alarm: "red",
  }),
  figure({
    title: "Busy",
    description: "Share of all observed GPU time in which work ran.",
    expr: q.busy(),
    width: 3,
    unit: "percentunit",
  }),
  figure({
    title: "Held but idle",
    description: "GPUs that have an owner and were under 1% busy for the last 5 minutes.",
    expr: `sum(${idle})`,
    alarm: "orange",
    empty: "None held",
  }),
  figure({
    title: "Power",
    description: "Drawn by all GPU boards.",
    expr: `sum(${q.metric("gpu_power_watts")})`,
    width: 3,
    unit: "watt",
  }),
];

const health = [
  list({
    title: "Unhealthy GPUs",
    description: "One row for each reason. docs/health.md says what to do about it.",
    width: 12,
    empty: "All GPUs are healthy",
    labels: { instance: "Node", gpu: "GPU", reason: "Reason", uuid: "UUID" },
    columns: [
      { expr: `max by (instance, gpu, uuid, reason) (${q.metric("gpu_unhealthy_reason")})` },
    ],
  }),
  list({
    title: "Xids",
    description: "Since gputally started. 13, 31, 43 and 45 are faults of applications.",
    width: 12,
    empty: "None",
    labels: { instance: "Node", gpu: "GPU", xid: "Xid" },
    columns: [
      { title: "Count", expr: `sum by (instance, gpu, xid) (${q.metric("gpu_xid_errors_total")})` },
      {
        title: "Since the last",
        expr: `time() - max by (instance, gpu, xid) (${q.metric("gpu_xid_last_timestamp_seconds")})`,
        unit: "s",
      },
    ],
  }),
  list({
    title: "Nodes",
    description: "A node's name opens its dashboard.",
    labels: { instance: "Node", status: "Driver", version: "Version" },
    largestFirst: "Unhealthy",
    columns: [
      { title: "Scraped", expr: 'max by (instance) (up{job=~"$job"})', unit: "bool_yes_no" },
      { expr: `max by (instance, status) (${q.metric("driver_status")})` },
      { expr: `max by (instance, version) (${q.metric("driver_info")})` },
      {
        title: "Withholds names",
        expr: `max by (instance) (${q.metric("names_withheld")})`,
        unit: "bool_yes_no",
      },
      { title: "GPUs", expr: `sum by (instance) (${q.metric("gpu_up")})` },
      { title: "On the bus", expr: `max by (instance) (${q.metric("pci_gpus")})` },
      { title: "Unhealthy", expr: `sum by (instance) (${unhealthy})` },
      { title: "Weak", expr: `sum by (instance) (${q.weak()})` },
      { title: "Busy", expr: q.busy("instance"), unit: "percentunit" },
      { title: "Held but idle", expr: `sum by (instance) (${idle})` },
      {
        title: "Hottest",
        expr: `max by (instance) (${q.metric("gpu_temperature_celsius")})`,
        unit: "celsius",
      },
      { title: "Power", expr: `sum by (instance) (${q.metric("gpu_power_watts")})`, unit: "watt" },
    ],
  }),
];

const load = [
  graph({
    title: "Busy and useful",
    description:
      "A GPU is busy if any kernel runs. SM and tensor activity, on Hopper and later, " +
      "say how much of the chip that kernel uses.",
    unit: "percentunit",
    lines: {
      Busy: q.busy(),
      "SM active": q.share("gpu_sm_active_seconds_total", "gpu_profiled_seconds_total"),
      "Tensor active": q.share("gpu_tensor_active_seconds_total", "gpu_profiled_seconds_total"),
    },
  }),
  graph({
    title: "GPUs in use",
    description: "The gap between held and busy is waste; that between healthy and held is room.",
    unit: "none",
    lines: {
      Healthy: `sum(${q.metric("gpu_healthy")})`,
      Held: heldGpus,
      Busy: `sum(${q.rate("gpu_busy_seconds_total")})`,
      "Held but idle": `sum(${idle})`,
    },
  }),
];

const waste = [
  namesNotice(
    q.withholding(),
    "Some nodes withheld names in this time range, so the list of owners is incomplete.",
  ),
  list({
    title: "Who holds idle GPUs",
    description: "Owners of GPUs that were under 1% busy for the last 5 minutes.",
    width: 16,
    empty: NO_NAMES,
    labels: { instance: "Node", gpu: "GPU", ...OWNER_TITLES },
    columns: [{ title: "Processes", expr: `sum by (instance, gpu, ${OWNER}) (${idleOwners})` }],
  }),
  graph({
    title: "Power that does no work",
    description: "Drawn by GPUs that nobody holds, and by those that are held but idle.",
    width: 8,
    unit: "watt",
    stacked: true,
    lines: {
      "Not held": `sum(${q.rate("gpu_idle_energy_joules_total")})`,
      "Held but idle": `sum(${q.metric("gpu_power_watts")} * (${idle}))`,
    },
  }),
];

export const fleet = frame({
  name: "Fleet",
  description: "Health, load and waste of all GPU nodes.",
  from: "now-6h",
  refresh: "1m",
  variables: [],
  rows: { Now: summary, Health: health, Load: load, Waste: waste },
});
