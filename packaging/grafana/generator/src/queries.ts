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

  /** The ratio of two counters' rates; absent, not NaN, where the second stands still. */
  share(part: string, whole: string, by = ""): string {
    const sum = by === "" ? "sum" : `sum by (${by}) `;
    return `${sum}(${this.rate(part)}) / (${sum}(${this.rate(whole)}) > 0)`;
  }

  busy(by = ""): string {
    return this.share("gpu_busy_seconds_total", "gpu_observed_seconds_total", by);
  }

  /** Series for the GPUs that are held. Where names are withheld, only the GPU's state tells. */
  held(): string {
    const inUse = this.metric("gpu_state", 'state=~"held_idle|working|stalled"');
    const withheld = `${this.metric("names_withheld")} == 1`;
    return `(${this.metric("owner_processes")} or (${inUse} and on (instance) ${withheld}))`;
  }

  /** For each GPU: 1 if it is weak for any reason, else 0. */
  weak(): string {
    const reasons = `max without (reason) (${this.metric("gpu_weak_reason")})`;
    return `${reasons} or 0 * ${this.metric("gpu_up")}`;
  }

  /** How many nodes withheld names in the time range. One that counts no processes has none. */
  withholding(): string {
    const ever = (name: string) => `max_over_time(${this.metric(name)}[$__range])`;
    return `sum(${ever("names_withheld")} and on (instance) ${ever("gpu_processes")})`;
  }

  /** For each GPU that has an owner: 1 if it is under 1% busy over the window, else 0. */
  heldIdle(window: string): string {
    const busy = `rate(${this.metric("gpu_busy_seconds_total")}[${window}])`;
    const observed = `rate(${this.metric("gpu_observed_seconds_total")}[${window}])`;
    return `(${busy} < bool 0.01 * ${observed}) and on (instance, uuid) ${this.held()}`;
  }
}
