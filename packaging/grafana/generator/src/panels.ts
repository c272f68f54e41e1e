// The kinds of panel in use, each from a short description. A row is 24 wide.

import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import { datasource } from "./frame.js";

/** Grafana's names for units. */
type Unit =
  | "Bps"
  | "bool_yes_no"
  | "bytes"
  | "celsius"
  | "hertz"
  | "kwatth"
  | "none"
  | "ops"
  | "percentunit"
  | "s"
  | "suffix: h"
  | "watt";

interface Common {
  title: string;
  description: string;
  width?: number;
  /** Shown when the queries return nothing. */
  empty?: string;
}

const HEIGHT = 9;

function refId(index: number): string {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

function target(expr: string, index = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().datasource(datasource).expr(expr).refId(refId(index));
}

function describe<
  T extends
    stat.PanelBuilder | table.PanelBuilder | timeseries.PanelBuilder | bargauge.PanelBuilder,
>(panel: T, spec: Common, width: number, height: number): T {
  panel.title(spec.title).description(spec.description).datasource(datasource);
  panel.span(spec.width ?? width).height(height);
  if (spec.empty !== undefined) panel.noValue(spec.empty);
  return panel;
}

/** One colour, or green that turns into `alarm` from 1 up. */
function colours(alarm?: string): dashboard.ThresholdsConfigBuilder {
  const steps =
    alarm === undefined
      ? [{ value: null, color: "blue" }]
      : [
          { value: null, color: "green" },
          { value: 1, color: alarm },
        ];
  return new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps(steps);
}

function lastValue(): common.ReduceDataOptionsBuilder {
  return new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);
}

interface Figure extends Common {
  expr: string;
  unit?: Unit;
  alarm?: "red" | "orange";
  /** Shows this label's value in place of the number. */
  label?: string;
}

/** One number, as of the end of the time range. */
export function figure(spec: Figure): stat.PanelBuilder {
  const query = target(spec.expr).instant();
  if (spec.label !== undefined) query.legendFormat(`{{${spec.label}}}`);
  return describe(new stat.PanelBuilder(), spec, 4, 4)
    .withTarget(query)
    .unit(spec.unit ?? "none")
    .thresholds(colours(spec.alarm))
    .reduceOptions(lastValue())
    .graphMode(common.BigValueGraphMode.None)
    .textMode(
      spec.label === undefined ? common.BigValueTextMode.Value : common.BigValueTextMode.Name,
    );
}

/** For `empty`, in a panel that needs the owners' series. */
export const NO_NAMES = "None, or names are withheld";

/** A line across the dashboard, which shows `warning` if `nodes` is 1 or more. */
export function namesNotice(nodes: string, warning: string): stat.PanelBuilder {
  const fine = "No names were withheld in this time range";
  const text = `${warning} Add Prometheus's address to web.trusted, or send the token.`;
  return figure({
    title: "Names",
    description:
      "A node gives users, jobs and pods only to a Prometheus that it trusts. " +
      "docs/privacy.md says how to be trusted.",
    expr: nodes,
    width: 24,
    alarm: "orange",
    empty: fine,
  })
    .height(3)
    .text(new common.VizTextDisplayOptionsBuilder().valueSize(16))
    .mappings([
      { type: dashboard.MappingType.ValueToText, options: { "0": { text: fine } } },
      { type: dashboard.MappingType.RangeToText, options: { from: 1, to: null, result: { text } } },
    ]);
}

interface Graph extends Common {
  unit: Unit;
  /** Queries by their legends. */
  lines: Record<string, string>;
  stacked?: boolean;
  minStep?: string;
}

export function graph(spec: Graph): timeseries.PanelBuilder {
  const panel = describe(new timeseries.PanelBuilder(), spec, 12, HEIGHT)
    .unit(spec.unit)
    .min(0)
    .fillOpacity(spec.stacked ? 50 : 0)
    .showPoints(common.VisibilityMode.Never)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .tooltip(
      new common.VizTooltipOptionsBuilder()
        .mode(common.TooltipDisplayMode.Multi)
        .sort(common.SortOrder.Descending),
    );
  if (spec.unit === "percentunit") panel.max(1);
  if (spec.stacked) {
    panel.stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  }
  Object.entries(spec.lines).forEach(([legend, expr], index) => {
    const query = target(expr, index).range().legendFormat(legend);
    panel.withTarget(spec.minStep === undefined ? query : query.interval(spec.minStep));
  });
  return panel;
}

interface Ranking extends Common {
  unit: Unit;
  label: string;
  expr: string;
}

/** The ten largest values, as bars. A sole bar is named only if it has a display name. */
export function ranking(spec: Ranking): bargauge.PanelBuilder {
  return describe(new bargauge.PanelBuilder(), spec, 12, HEIGHT)
    .withTarget(
      target(`sort_desc(topk(10, ${spec.expr}))`).instant().legendFormat(`{{${spec.label}}}`),
    )
    .unit(spec.unit)
    .min(0)
    .displayName(`\${__field.labels.${spec.label}}`)
    .thresholds(colours())
    .reduceOptions(lastValue())
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic);
}

export interface Column {
  /** Without a title, the query adds only its labels. */
  title?: string;
  expr: string;
  unit?: Unit;
}

interface List extends Common {
  /** The titles of the label columns, by label. The queries must return no others. */
  labels: Record<string, string>;
  columns: Column[];
  largestFirst?: string;
}

const NODE_LINK = {
  title: "Open this node",
  url:
    "/d/gputally-node?var-instance=${__value.raw:percentencode}" +
    "&${datasource:queryparam}&${job:queryparam}&${__url_time_range}",
};

/** A table of several queries, joined on the labels that all of them have. */
export function list(spec: List): table.PanelBuilder {
  const panel = describe(new table.PanelBuilder(), spec, 24, HEIGHT).filterable(true);
  // Or the text for an empty table would also fill each empty cell.
  panel.overrideByRegexp("/.*/", [{ id: "noValue", value: "-" }]);
  const renameByName = { ...spec.labels };
  const excludeByName: Record<string, boolean> = { Time: true };
  spec.columns.forEach((column, index) => {
    panel.withTarget(target(column.expr, index).instant().format(prometheus.PromQueryFormat.Table));
    const field = spec.columns.length === 1 ? "Value" : `Value #${refId(index)}`;
    if (column.title === undefined) {
      excludeByName[field] = true;
    } else {
      renameByName[field] = column.title;
      panel.overrideByName(column.title, [{ id: "unit", value: column.unit ?? "none" }]);
    }
  });
  const indexByName = Object.fromEntries(Object.keys(renameByName).map((name, i) => [name, i]));
  panel.transformations([
    { id: "merge", options: {} },
    { id: "organize", options: { excludeByName, renameByName, indexByName } },
  ]);
  if (spec.labels.instance !== undefined) {
    panel.overrideByName(spec.labels.instance, [{ id: "links", value: [NODE_LINK] }]);
  }
  if (spec.largestFirst !== undefined) {
    panel.sortBy([
      new common.TableSortByFieldStateBuilder().displayName(spec.largestFirst).desc(true),
    ]);
  }
  return panel;
}
