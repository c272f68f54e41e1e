// PromQL for the month that the variable `month` names. docs/billing.md explains the totals.
// The recording rules drop the scrape job, so nothing here is filtered by it.

const MONTH = 'month="$month"';

/** The rules run hourly. What they have not yet read comes from the nodes' own series. */
function exported(name: string, matchers = MONTH, which = "max"): string {
  return `${which}_over_time(gputally_month_${name}{${matchers}}[1h])`;
}

function kept(name: string, matchers = MONTH, which = "max"): string {
  return `${which}_over_time(month:gputally_${name}:${which}{${matchers}}[3h])`;
}

function seen(name: string, which = "max"): string {
  return `${exported(name, MONTH, which)} or ${kept(name, MONTH, which)}`;
}

/** Each line once. Of equal values the first wins, so a name that was erased stays away. */
export function lines(name: string, ...matchers: string[]): string {
  const all = [MONTH, ...matchers].join(", ");
  const parts = [`${all}, user="", namespace=""`, all].flatMap((each) => [
    exported(`${name}_total`, each),
    kept(name, each),
  ]);
  return `topk by (record, line) (1, ${parts.join(" or ")})`;
}

function labelled(expr: string, label: string, value: string): string {
  return `label_replace(${expr}, "${label}", "${value}", "", "")`;
}

/** A series with `problem`, and `instance` if it is a node's, for each sign that a bill is short. */
export function evidence(): string {
  const state = "state_timestamp_seconds";
  const start = "start_timestamp_seconds";
  const keptState = `label_join(${kept(state)}, "instance", "", "node")`;
  const lastState = `topk by (record) (1, ${exported(state)} or ${keptState})`;
  const leftWhile = (name: string) =>
    `(${lastState} unless on (record) gputally_month_${state}{${MONTH}}) ` +
    `and on (state) ${labelled("vector(1)", "state", name)}`;
  const firstStart = `min(${seen(start, "min")})`;
  const withheld = "(gputally_names_withheld == 1 and on (instance) gputally_gpu_up)";
  const lastHad = (what: string) =>
    `max_over_time(instance:gputally_has_${what}_timestamp_seconds:max[3h])`;
  const rulesSince = "min(min_over_time(gputally:month_rules_since_timestamp_seconds[3h]))";

  return Object.entries({
    "Time is pending": `gputally_month_pending_seconds{${MONTH}}`,
    "Time may be missing": `${lastState} and on (record) (${seen("missing_seconds")})`,
    "Last seen while a GPU was held": leftWhile("held"),
    "Last seen while time was pending": leftWhile("pending"),
    "Names are withheld": withheld,
    "Has GPUs, but gave no totals":
      `(gputally_driver_gpus > 0 or ${lastHad("gpus")} >= scalar(${firstStart})) ` +
      `unless on (instance) ` +
      `(${exported(start)} or ${lastHad("totals")} >= ${lastHad("gpus")} or ${withheld})`,
    "The month begins at different times": `max(${seen(start)}) != ${firstStart}`,
    "The recording rules do not cover the month": `vector(1) unless ${rulesSince} <= ${firstStart} + 7200`,
  })
    .map(([problem, expr]) => labelled(`group by (instance) (${expr})`, "problem", problem))
    .join(" or ");
}
