// One metric or field of a run, row by row and over all rows so far.

import { errorAsValue, getForRun } from "../api.js";
import { lineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, decimal } from "../format.js";
import { entries, isNumber, isRecord, numeric, pathsOf, record, valueAt } from "../values.js";
import { card, empty, menu, muted, note, notice, options, toolbar } from "../widgets.js";

/** @typedef {import("./run.js").RunContext} RunContext */
/** @typedef {(number | null)[]} Values */
/** @typedef {{ step: number, x: number[], value: Values, cumulative: Values, sum?: Values, error?: string }} Curve */

/** Numbers that only count rows or name them. */
const POSITIONS = /(^|[._])(id|index|indices|sample|step|steps|timestamps?)$/;

/** @type {(curve: Curve, values: Values) => import("../charts.js").Point[]} */
export const pointsOf = (curve, values) => curve.x.map((x, position) => ({ x, y: values[position] ?? null }));

/** @type {(sample: unknown[]) => string[]} */
const numericFields = (sample) =>
  pathsOf(sample, (value) => numeric(value) !== null).filter((path) => !POSITIONS.test(path));

/**
 * Only an experiment's metrics are functions of its rows.
 * @type {(context: RunContext) => string[]}
 */
export const metricNames = ({ run, payload, first }) =>
  first.source === "rows.jsonl" && first.total > 0 && (isRecord(payload.estimates) || isNumber(payload.items))
    ? Object.keys(run.status === "running" ? record(payload.metrics) : run.metrics)
    : [];

/**
 * The lists of numbers in a manifest, such as Thinker's `series`, by their paths.
 * @type {(value: unknown, path?: string) => [string, Values][]}
 */
function listsIn(value, path = "") {
  if (/^(per_sample_metrics|step_metrics)$/.test(path) || POSITIONS.test(path)) return [];
  if (!Array.isArray(value))
    return entries(value).flatMap(([key, inner]) => listsIn(inner, path ? `${path}.${key}` : key));
  if (value.some((each) => numeric(each) !== null)) return [[path, value.map(numeric)]];
  return numericFields(value).map((field) => [`${path}.${field}`, value.map((each) => numeric(valueAt(each, field)))]);
}

/** @type {(context: RunContext) => [kind: string, title: string, names: string[]][]} */
const choicesOf = (context) => [
  ["metric", "Metrics", metricNames(context)],
  ["field", "Fields of the rows", numericFields(context.sample)],
  ["list", "Lists in the manifest", listsIn(context.payload.metrics).map(([path]) => path)],
];

/** @type {(context: RunContext) => boolean} */
export const hasSeries = (context) =>
  context.run.status === "running" || choicesOf(context).some(([, , names]) => names.length > 0);

/** @type {(name: string, values: Values) => Curve} */
function curveOfList(name, values) {
  const x = values.map((_, position) => position + 1);
  // Thinker's `cumulative_rates` and `moving_averages` are running means already.
  if (/cumulative|moving/.test(name)) return { step: 1, x, value: [], cumulative: values };
  let [sum, known] = [0, 0];
  const cumulative = values.map((value) => {
    if (value !== null) [sum, known] = [sum + value, known + 1];
    return known ? sum / known : null;
  });
  return { step: 1, x, value: values, cumulative };
}

/** @type {import("./run.js").Tab} */
export async function series(context) {
  const groups = choicesOf(context).filter(([, , names]) => names.length > 0);
  const all = groups.flatMap(([kind, , names]) => names.map((name) => ({ kind, name, key: `${kind}:${name}` })));
  if (!all.length) return empty("Nothing to chart yet", "No row has a number or a boolean.");
  const { kind, name, key } =
    all.find(({ key }) => key === context.query.get("series")) ??
    all.find(({ key }) => key === "field:overall_pass") ??
    all[0];
  /** @type {Curve} */
  const curve =
    kind === "list"
      ? curveOfList(name, new Map(listsIn(context.payload.metrics)).get(name) ?? [])
      : await getForRun(context.run, "/api/series", { [kind]: name }).catch(errorAsValue);
  const choices = groups.map(([kind, label, names]) => {
    /** @type {import("../widgets.js").Choice[]} */
    const named = names.map((name) => [`${kind}:${name}`, name]);
    return h("optgroup", { label, "data-key": kind }, options(named, key));
  });
  return [
    toolbar(menu("Series", "series", choices)),
    curve.error
      ? notice("warn", `${name} cannot be recomputed: ${curve.error}`)
      : charts(name, curve, kind === "metric"),
  ];
}

/** @type {(name: string, curve: Curve, isMetric: boolean) => unknown} */
function charts(name, curve, isMetric) {
  const [hasEach, last] = [curve.value.some(isNumber), curve.cumulative.findLast(isNumber)];
  if (!hasEach && last === undefined) return empty("Unmeasured", `No row has a value for ${name}.`);
  return [
    card(
      "Cumulative",
      muted(`${isMetric ? "Over" : "The mean of"} all rows so far, ending at `, h("strong", {}, decimal(last))),
      lineChart(`${name}, cumulative`, "row", [{ name, points: pointsOf(curve, curve.cumulative) }], 260),
    ),
    card(
      "Per row",
      hasEach && curve.step > 1 && muted(`Each point stands for ${count(curve.step)} rows`),
      hasEach
        ? lineChart(`${name}, per row`, "row", [{ name, points: pointsOf(curve, curve.value), style: "dots" }], 220)
        : note("This metric is defined only over many rows, so a single row has no value."),
    ),
  ];
}
