// A run's metrics, and where they came from.

import { h } from "../dom.js";
import { ABSENT, command, count, digest, dollars, duration, interval, plain } from "../format.js";
import { link, queryString } from "../router.js";
import { table } from "../table.js";
import { entries, isNumber, isRecord, record, records, text, valueAt } from "../values.js";
import {
  badge,
  card,
  code,
  facts,
  listOf,
  measured,
  muted,
  note,
  paddedCard,
  part,
  rawJson,
  stack,
  tiles,
  tree,
} from "../widgets.js";
import { linksOf } from "./row-detail.js";
import { metricNames } from "./series.js";

/** @typedef {import("./run.js").RunContext} RunContext */
/** @typedef {import("../values.js").Fields} Fields */

/** Keys of a payload that are shown elsewhere. */
const SHOWN = ["metrics", "estimates", "items", "rows", "failed", "refused", "cut_off", "error", "count_failed"];

/** @type {import("./run.js").Tab} */
export function summary(context) {
  const { run, manifest, provenance } = context;
  const href = `/manifest${queryString({ run_id: run.run_id })}`;
  return [
    totals(context),
    isRecord(manifest.provenance)
      ? h("div.columns", {}, stack(metrics(context), recorded(context)), provenanceCard(provenance))
      : h("div.columns", {}, metrics(context), recorded(context)),
    paddedCard("Manifest", h("a", { href }, "Open as a file"), rawJson(manifest)),
  ];
}

/** @type {(context: RunContext) => unknown} */
function totals({ run, payload, provenance, first }) {
  if (run.is_thinker) return null;
  const [calls, usage] = [record(provenance.calls), record(provenance.usage)];
  const made = [calls.computed, calls.cached, calls.shared].filter(isNumber);
  /** @type {Parameters<typeof tiles>[0]} */
  const spent = [
    ["Output tokens", count(usage.output_tokens), `${count(usage.input_tokens)} input tokens`],
    [
      "Cost",
      usage.cost == null ? "unknown" : dollars(usage.cost),
      isNumber(usage.cost) && `${dollars(record(usage.new).cost)} spent in this run`,
    ],
  ];
  return tiles([
    [
      "Rows",
      count(first.source ? first.total : payload.rows),
      ["failed", "refused", "cut_off"]
        .filter((kind) => isNumber(payload[kind]))
        .map((kind) => `${count(payload[kind])} ${kind.replace("_", " ")}`)
        .join(", "),
    ],
    ["Time", duration(provenance.seconds)],
    [
      "Model calls",
      made.length ? count(made.reduce((a, b) => a + b)) : ABSENT,
      made.length > 0 && `${count(calls.cached)} from the cache`,
    ],
    ...(isRecord(provenance.usage) ? spent : []),
  ]);
}

/** @type {(estimate: Fields) => unknown} */
function losses({ lost, as_worse: asWorse, failed }) {
  if (lost === undefined) return Boolean(failed) && muted(` (${count(failed)} failed)`);
  return Boolean(lost) && muted(` (${count(lost)} lost, ${asWorse ? "counted as the worse outcome" : "left out"})`);
}

/** @type {(context: RunContext) => HTMLElement} */
function metrics(context) {
  const { run, payload } = context;
  if (run.status === "running")
    return card("Metrics", null, note("Metrics appear when the run ends. The other tabs update while it runs."));
  const charted = metricNames(context);
  const rows = entries(run.metrics).map(([name, value]) => ({
    ...record(valueAt(payload.estimates, name)),
    name,
    value,
  }));
  /** @type {import("../table.js").Column<Fields>[]} */
  const columns = [
    {
      title: "Metric",
      kind: "wrap",
      cell: ({ name }) =>
        charted.includes(name)
          ? h("a.quiet", { href: link(["run", run.run_id, "series"], { series: `metric:${name}` }) }, name)
          : name,
    },
    { title: "Value", kind: "number", cell: ({ value }) => h("strong", {}, measured(value)) },
    {
      title: "95% interval",
      kind: "number",
      cell: (row) => h("span", { title: row.method }, interval(row.low, row.high)),
    },
    { title: "n", kind: "number", cell: (row) => [count(row.n), losses(row)] },
    { title: "Better", cell: (row) => muted(plain(row.better)) },
  ];
  const shown = entries(payload.estimates).length ? columns : columns.slice(0, 2);
  return card("Metrics", null, table(shown, rows, { none: "The run has no metrics." }));
}

/**
 * What else the script recorded. Lists of records are only counted: the other tabs show them.
 * @type {(context: RunContext) => unknown}
 */
function recorded({ payload, provenance }) {
  /** @type {(value: unknown) => unknown} */
  const brief = (value) =>
    isRecord(value)
      ? Object.fromEntries(entries(value).map(([name, inner]) => [name, brief(inner)]))
      : records(value).length
        ? `a list of ${count(records(value).length)}`
        : value;
  const words = entries(payload.metrics).filter(([, value]) => typeof value === "string");
  const rest = [...entries(payload).filter(([name]) => !SHOWN.includes(name)), ...words];
  if (!rest.length) return null;
  return paddedCard("Other results", linksOf(payload, provenance), tree(brief(Object.fromEntries(rest))));
}

/** @type {(files: Fields[]) => HTMLElement} */
const fileList = (files) =>
  listOf("ul.files", files, ({ path, origin, sha256 }) => [
    code(path),
    badge(origin),
    h("code.muted", { title: sha256 }, digest(sha256)),
  ]);

/** @type {(model: Fields) => HTMLElement} */
function modelLine({ name, identity, revision, weights_loaded: isLoaded }) {
  const { role, precision, device, provider } = record(identity);
  const about = [
    role,
    provider,
    precision,
    device,
    revision && `revision ${digest(revision)}`,
    isLoaded === false && "weights not loaded",
  ];
  return h("div.model", {}, code(name), h("div.muted", {}, about.filter(Boolean).map(text).join(" · ")));
}

/** @type {(provenance: Fields) => HTMLElement} */
function provenanceCard(provenance) {
  const [inputs, models, lua] = [provenance.inputs, provenance.models, provenance.lua].map(records);
  const { own = [], shipped = [] } = Object.groupBy(lua, (file) => (file.origin === "shipped" ? "shipped" : "own"));
  const flags = [...entries(provenance.flags), ...entries({ seed: provenance.seed })];
  const calls = entries(provenance.calls).filter(([, amount]) => amount);
  return paddedCard(
    "Provenance",
    muted(provenance.version != null && `warrant ${text(provenance.version)}`),
    h("pre.command", {}, command(provenance.arguments)),
    part("Flags", facts(flags.map(([name, value]) => [name, text(value)]))),
    inputs.length > 0 && part("Inputs", fileList(inputs)),
    models.length > 0 && part("Models", models.map(modelLine)),
    calls.length > 0 && part("Calls", facts(calls.map(([name, amount]) => [name, count(amount)]))),
    lua.length > 0 &&
      part(
        "Lua files",
        fileList(own),
        shipped.length > 0 &&
          h("details", {}, h("summary", {}, `${shipped.length} shipped with warrant`), fileList(shipped)),
      ),
  );
}
