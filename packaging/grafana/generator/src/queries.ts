// Pieces of PromQL.

export const OWNER_TITLES = {
  user: "User",
  account: "Account",
  slurm_job: "Slurm job",
  namespace: "Namespace",
  pod: "Pod",
  container: "Container",
  unit: "Unit",
};
export const OWNER = Object.keys(OWNER_TITLES).join(", ");

/** Writes selectors for gputally's metrics that all have a dashboard's label matchers. */
export class Scope {
  constructor(private readonly matchers: string) {}

  metric(name: string, matcher?: string): string {
    return `gputally_${name}{${this.matchers}${matcher === undefined ? "" : `, ${matcher}`}}`;
  }

  rate(name: string, matcher?: string): string {
    return `rate(${this.metric(name, matcher)}[$__rate_interval])`;
  }

  increase(name: string, matcher?: string): string {
    return `increase(${this.metric(name, matcher)}[$__range])`;
  }

  /** What a `usage_` counter rose by in the time range. docs/billing.md explains it. */
  rise(name: string, matcher?: string): string {
    const metric = this.metric(name, matcher);
    const latest = `max_over_time(${metric}[$__range])`;
    return `(${latest} - (max_over_time(${metric}[30d] offset $__range) or 0 * ${latest}))`;
  }

  /** The ratio of two counters' rates; absent, not NaN, where the second stands still. */
  share(part: string, whole: string, by = ""): string {
    const sum = by === "" ? "sum" : `sum by (${by}) `;
    return `${sum}(${this.rate(part)}) / (${sum}(${this.rate(whole)}) > 0)`;
  }

  busy(by = ""): string {
    return this.share("gpu_busy_seconds_total", "gpu_observed_seconds_total", by);
  }

  /** For each GPU that has an owner: 1 if it is under 1% busy over the window, else 0. */
  heldIdle(window: string): string {
    const busy = `rate(${this.metric("gpu_busy_seconds_total")}[${window}])`;
    const observed = `rate(${this.metric("gpu_observed_seconds_total")}[${window}])`;
    const owners = this.metric("owner_processes");
    return `(${busy} < bool 0.01 * ${observed}) and on (instance, uuid) ${owners}`;
  }
}
