import { frame, labelVariable, manyValued } from "./frame.js";
import { figure, graph, list, ranking } from "./panels.js";
import { Scope } from "./queries.js";

const q = new Scope('job=~"$job", user=~"$user", namespace=~"$namespace"');
const HOURS = "suffix: h";
const HELD = "usage_held_seconds_total";
const WHOLE_GPU = 'mig_profile=""';

type Rise = (counter: string, matcher?: string) => string;
const billed: Rise = (counter, matcher) => q.rise(`usage_${counter}_total`, matcher);
// Only the owners' counters know jobs and pods.
const estimated: Rise = (counter, matcher) =>
  q.increase(`owner_${counter}_total`, matcher?.replace("mig_profile", "mig_instance"));

/** Totals over the time range, for each value of the labels in `by`. */
function totals(by?: string, matcher?: string, rise = billed) {
  const sum = by === undefined ? "sum" : `sum by (${by}) `;
  const held = rise("held_seconds", matcher === undefined ? WHOLE_GPU : `${WHOLE_GPU}, ${matcher}`);
  const busy = rise("busy_seconds", matcher);
  return {
    held: `${sum}(${held}) / 3600`,
    busy: `${sum}(${busy}) / 3600`,
    idle: `${sum}(clamp_min(${held} - ${busy}, 0)) / 3600`,
    energy: `${sum}(${rise("energy_joules", matcher)}) / 3.6e6`,
    busyShare: `${sum}(${busy}) / (${sum}(${held}) > 0)`,
  };
}

function account(title: string, labels: Record<string, string>, matcher?: string, rise = billed) {
  const total = totals(Object.keys(labels).join(", "), matcher, rise);
  return list({
    title,
    description:
      rise === billed
        ? "Over the time range. Owners that share a GPU split its held time equally."
        : "An estimate that reads high for short jobs. `gputally job` on the node is exact.",
    empty: "None",
    labels,
    largestFirst: "Held",
    columns: [
      { title: "Held", expr: total.held, unit: HOURS },
      { title: "Busy", expr: total.busy, unit: HOURS },
      { title: "Idle", expr: total.idle, unit: HOURS },
      { title: "Busy share", expr: total.busyShare, unit: "percentunit" },
      { title: "Energy", expr: total.energy, unit: "kwatth" },
    ],
  });
}

function heldOverTime(label: string, matcher = WHOLE_GPU) {
  return graph({
    title: `GPUs held, by ${label}`,
    description: "Averaged over 20 minutes or more.",
    empty: "None",
    unit: "none",
    stacked: true,
    minStep: "5m",
    lines: { [`{{${label}}}`]: `sum by (${label}) (${q.rate(HELD, matcher)})` },
  });
}

function mostIdle(label: string, matcher?: string) {
  return ranking({
    title: `Most idle GPU-hours, by ${label}`,
    description: "Held less busy time, over the time range.",
    empty: "None",
    unit: HOURS,
    label,
    expr: totals(label, matcher).idle,
  });
}

const all = totals();
const summary = [
  figure({
    title: "GPU-hours held",
    description: "With a process or an allocation on the GPU.",
    expr: all.held,
    unit: HOURS,
  }),
  figure({
    title: "GPU-hours busy",
    description: "In which the owners' work ran.",
    expr: all.busy,
    unit: HOURS,
  }),
  figure({
    title: "GPU-hours idle",
    description: "Held and not busy.",
    expr: all.idle,
    unit: HOURS,
  }),
  figure({
    title: "Busy share",
    description: "Busy against held time.",
    expr: all.busyShare,
    unit: "percentunit",
  }),
  figure({
    title: "Energy",
    description: "The owners' part. Energy used while nobody held a GPU is left out.",
    expr: all.energy,
    unit: "kwatth",
  }),
  figure({
    title: "MIG instance-hours",
    description: "Held on MIG instances of any size, and not counted in GPU-hours.",
    expr: `sum(${q.rise(HELD, 'mig_profile!=""')}) / 3600`,
    unit: HOURS,
    empty: "None",
  }),
];

// ".*" also matches the owners that lack the label.
function filter(label: string, title: string) {
  const selector = `gputally_${HELD}{job=~"$job"}`;
  return manyValued(labelVariable(label, title, selector, label)).allValue(".*");
}

const IN_POD = 'namespace!=""';

export const usage = frame({
  name: "Usage",
  description: "GPU-hours, idle hours and energy by user, account, job and namespace.",
  from: "now-24h",
  refresh: "15m",
  variables: [filter("user", "User"), filter("namespace", "Namespace")],
  rows: {
    "In this time range": summary,
    Users: [heldOverTime("user"), mostIdle("user"), account("By user", { user: "User" })],
    Slurm: [
      account("By account", { account: "Account" }, 'account!=""'),
      account("By job", { slurm_job: "Slurm job", user: "User" }, 'slurm_job!=""', estimated),
    ],
    Kubernetes: [
      heldOverTime("namespace", `${WHOLE_GPU}, ${IN_POD}`),
      mostIdle("namespace", IN_POD),
      account("By namespace", { namespace: "Namespace" }, IN_POD),
      account("By pod", { namespace: "Namespace", pod: "Pod" }, IN_POD, estimated),
    ],
  },
});
