import { VariableSort } from "@grafana/grafana-foundation-sdk/dashboard";

import { frame, labelVariable, manyValued } from "./frame.js";
import { evidence, lines } from "./months.js";
import { figure, graph, list, namesNotice, NO_NAMES, ranking } from "./panels.js";
import { Scope } from "./queries.js";

const FILTERS = 'user=~"$user", namespace=~"$namespace"';
const q = new Scope(`job=~"$job", ${FILTERS}`);
const HOURS = "suffix: h";
const WHOLE_GPU = 'mig_profile=""';
const IN_POD = 'namespace!=""';

type Labels = Record<string, string>;

function sumBy(labels: string[]): string {
  return labels.length === 0 ? "sum" : `sum by (${labels.join(", ")}) `;
}

/** The month's totals of whole GPUs, for each value of the labels in `by`. */
function billed(by: string[], ...matchers: string[]) {
  const sum = (name: string, matcher: string) =>
    `${sumBy(by)}(${lines(name, FILTERS, matcher, ...matchers)})`;
  const held = sum("held_seconds", WHOLE_GPU);
  const busy = sum("busy_seconds", WHOLE_GPU);
  return {
    held: `${held} / 3600`,
    busy: `${busy} / 3600`,
    idle: `clamp_min(${held} - ${busy}, 0) / 3600`,
    energy: `${sum("energy_joules", 'line!~".*idle"')} / 3.6e6`,
    busyShare: `${busy} / (${held} > 0)`,
  };
}

type Totals = ReturnType<typeof billed>;

/** The same over the time range, from the owners' counters. Only they know jobs and pods. */
function estimated(by: string[], matcher: string): Totals {
  const sum = sumBy(by);
  const held = q.increase("owner_held_seconds_total", `mig_instance="", ${matcher}`);
  const busy = q.increase("owner_busy_seconds_total", matcher);
  return {
    held: `${sum}(${held}) / 3600`,
    busy: `${sum}(${busy}) / 3600`,
    idle: `${sum}(clamp_min(${held} - ${busy}, 0)) / 3600`,
    energy: `${sum}(${q.increase("owner_energy_joules_total", matcher)}) / 3.6e6`,
    busyShare: `${sum}(${busy}) / (${sum}(${held}) > 0)`,
  };
}

function table(title: string, description: string, labels: Labels, total: Totals) {
  return list({
    title,
    description,
    empty: NO_NAMES,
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

function bill(label: string, heading: string, ...matchers: string[]) {
  return table(
    `By ${label}`,
    "Whole GPUs in the month. Owners that share a GPU split its held time equally.",
    { [label]: heading },
    billed([label], ...matchers),
  );
}

function estimate(title: string, labels: Labels, matcher: string) {
  return table(
    title,
    "An estimate for the time range that reads high for short jobs. `gputally job` is exact.",
    labels,
    estimated(Object.keys(labels), matcher),
  );
}

function heldOverTime(label: string, matcher = WHOLE_GPU) {
  const held = q.rate("usage_held_seconds_total", matcher);
  return graph({
    title: `GPUs held, by ${label}`,
    description: "Averaged over 20 minutes or more.",
    empty: NO_NAMES,
    unit: "none",
    stacked: true,
    minStep: "5m",
    lines: { [`{{${label}}}`]: `sum by (${label}) (${held})` },
  });
}

function mostIdle(label: string) {
  return ranking({
    title: `Most idle GPU-hours, by ${label}`,
    description: "Held less busy time, in the month.",
    empty: NO_NAMES,
    unit: HOURS,
    label,
    expr: billed([label], `${label}!=""`).idle,
  });
}

const all = billed([]);
const summary = [
  figure({
    title: "GPU-hours held",
    description: "With a process or an allocation on a whole GPU. MIG instances are left out.",
    expr: all.held,
    unit: HOURS,
    empty: NO_NAMES,
  }),
  figure({
    title: "GPU-hours busy",
    description: "In which the owners' work ran.",
    expr: all.busy,
    unit: HOURS,
    empty: NO_NAMES,
  }),
  figure({
    title: "GPU-hours idle",
    description: "Held and not busy.",
    expr: all.idle,
    unit: HOURS,
    empty: NO_NAMES,
  }),
  figure({
    title: "Busy share",
    description: "Busy against held time.",
    expr: all.busyShare,
    unit: "percentunit",
    empty: NO_NAMES,
  }),
  figure({
    title: "Energy",
    description: "The owners' part.",
    expr: all.energy,
    unit: "kwatth",
    empty: NO_NAMES,
  }),
  figure({
    title: "Idle energy",
    description: "Used while nobody held the GPU. It has no owner, so the filters do not apply.",
    expr: `sum(${lines("energy_joules", 'line=~".*idle"')}) / 3.6e6`,
    unit: "kwatth",
    empty: NO_NAMES,
  }),
  list({
    title: "What the bill may lack",
    description:
      "With a row here, the month's figures may be too low. `gputally report --month` says more.",
    empty: "No sign that anything is lacking",
    labels: { instance: "Node", problem: "Problem" },
    columns: [{ expr: evidence() }],
  }).height(6),
];

const MIG_LABELS = {
  mig_profile: "Profile",
  model: "Model",
  account: "Account",
  namespace: "Namespace",
  user: "User",
};
const migHeld = lines("held_seconds", FILTERS, 'mig_profile!=""');
const mig = list({
  title: "MIG instances, by profile",
  description: "Instance-hours in the month. They are in none of the figures for whole GPUs.",
  empty: NO_NAMES,
  labels: MIG_LABELS,
  largestFirst: "Held",
  columns: [
    { title: "Held", expr: `${sumBy(Object.keys(MIG_LABELS))}(${migHeld}) / 3600`, unit: HOURS },
  ],
});

// Grafana starts at the first value, which is the latest month.
const month = labelVariable(
  "month",
  "Month",
  '{__name__=~"gputally_month_start_timestamp_seconds|month:gputally_exported:group"}',
  "month",
).sort(VariableSort.AlphabeticalDesc);

// ".*" also matches the owners that lack the label.
function filter(label: string, title: string) {
  const selector =
    '{__name__=~"gputally_month_held_seconds_total|month:gputally_held_seconds:max"}';
  return manyValued(labelVariable(label, title, selector, label)).allValue(".*");
}

export const usage = frame({
  name: "Usage",
  description: "A month's GPU-hours and energy by account, namespace, user and model.",
  from: "now-24h",
  refresh: "15m",
  variables: [month, filter("user", "User"), filter("namespace", "Namespace")],
  rows: {
    "The month $month, in all scrape jobs": summary,
    "The bill": [
      bill("account", "Account", 'account!=""'),
      bill("namespace", "Namespace", IN_POD),
      bill("user", "User", 'namespace=""'),
      bill("model", "Model"),
      mig,
      mostIdle("user"),
      mostIdle("namespace"),
    ],
    "In this time range": [
      namesNotice(
        new Scope('job=~"$job"').withholding(),
        "Some nodes withheld names in this time range, so the panels below lack them.",
      ),
      heldOverTime("user"),
      heldOverTime("namespace", `${WHOLE_GPU}, ${IN_POD}`),
      estimate("By job", { slurm_job: "Slurm job", user: "User" }, 'slurm_job!=""'),
      estimate("By pod", { namespace: "Namespace", pod: "Pod" }, IN_POD),
    ],
  },
});
