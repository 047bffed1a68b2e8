// All runs: their stages, one metric over a stage's runs, and the list.

import { lineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, counted, dollars, duration, interval, time } from "../format.js";
import { link, update } from "../router.js";
import { localPage, pager, table } from "../table.js";
import { distinct, isNumber, list, numeric, text, valueAt } from "../values.js";
import {
  badge,
  card,
  code,
  empty,
  heading,
  listOf,
  measured,
  menu,
  muted,
  note,
  notice,
  options,
  runLink,
  searchBox,
  stack,
  toolbar,
} from "../widgets.js";
import { coversAllItems, labelOf, remarks } from "./run.js";

/** @typedef {import("../api.js").Run} Run */

/** @type {import("../main.js").View} */
export function overview({ listing: { runs, unreadable }, query }) {
  if (!runs.length) return [unreadableNotice(unreadable), firstSteps()];
  const stages = Map.groupBy(runs, (run) => run.stage);
  const stage = query.get("stage");
  const matching = (stage ? (stages.get(stage) ?? []) : runs).filter(matcher(query));
  // With no stage chosen, the chart follows the newest run that measured something.
  const charted = stage ?? (matching.find((run) => Object.values(run.metrics).some(isNumber)) ?? runs[0]).stage;
  const names = metricNames(stages.get(charted) ?? []);
  const metric = names.find((name) => name === query.get("metric")) ?? names[0];
  const ofStage = matching.filter((run) => run.stage === charted);
  return h(
    "div.with-side",
    {},
    stageList(stages, stage, query),
    stack(
      heading(
        stage ?? "All runs",
        !stage && muted(`${counted(runs.length, "run")} in ${counted(stages.size, "stage")}`),
      ),
      unreadableNotice(unreadable),
      metric !== undefined && trend(charted, ofStage, names, metric),
      runList(matching, stage ? metric : undefined, runs, query),
    ),
  );
}

const firstSteps = () =>
  empty(
    "No runs yet",
    h("p", {}, "Each experiment saves a run under ", code("artifacts/"), ", and it appears here at once. Try:"),
    h("pre", {}, "warrant claims check"),
  );

/** @type {(unreadable: { path: string, error: string }[]) => unknown} */
function unreadableNotice(unreadable) {
  const summary = h("summary", {}, `${counted(unreadable.length, "manifest")} cannot be read`);
  const errors = listOf("ul", unreadable, ({ path, error }) => [code(path), " ", error]);
  return unreadable.length > 0 && notice("warn", h("details", {}, summary, errors));
}

/** @type {(query: URLSearchParams) => (run: Run) => boolean} */
function matcher(query) {
  const [status, search] = [query.get("status"), query.get("search")?.trim().toLowerCase()];
  return (run) =>
    (!status || run.status === status) &&
    (!search || `${run.run_id} ${run.stage} ${remarks(run).join(" ")}`.toLowerCase().includes(search));
}

/**
 * As on the command line: the newest complete run of all items, else the newest complete one, else the newest.
 * @type {(runs: Run[]) => Run}
 */
const latest = (runs) => runs.find(coversAllItems) ?? runs.find((run) => run.status === "complete") ?? runs[0];

/** @type {(run: Run) => string | undefined} */
function leadingMetric(run) {
  // Thinker sorts its keys, so its first one means nothing.
  const usual = run.is_thinker ? ["overall_pass_rate", "final_loss", "flag_rate"] : ["final_loss"];
  return usual.find((name) => Object.hasOwn(run.metrics, name)) ?? Object.keys(run.metrics)[0];
}

/** @type {(runs: Run[]) => string[]} */
function metricNames(runs) {
  const leading = runs.length ? leadingMetric(latest(runs)) : undefined;
  return distinct([...(leading === undefined ? [] : [leading]), ...runs.flatMap((run) => Object.keys(run.metrics))]);
}

/** @type {(stages: Map<string, Run[]>, chosen: string | null, query: URLSearchParams) => HTMLElement} */
function stageList(stages, chosen, query) {
  /** @type {(stage: string | null, total: number, result?: unknown) => HTMLElement} */
  const entry = (stage, total, result) => {
    const href = link([], { stage, pick: query.getAll("pick") });
    const title = h("span.line", {}, h("strong", { title: stage }, stage ?? "All runs"), muted(count(total)));
    return h("a", { href, "aria-current": stage === chosen && "true", "data-key": stage }, title, result);
  };
  const sorted = [...stages].sort(([a], [b]) => a.localeCompare(b));
  return h(
    "nav.stages",
    { "aria-label": "Stages" },
    entry(null, [...stages.values()].flat().length),
    sorted.map(([stage, runs]) => {
      const run = latest(runs);
      const name = leadingMetric(run);
      const result = name === undefined ? muted(run.status) : [muted(name), h("span", {}, measured(run.metrics[name]))];
      const isRunning = runs.some((each) => each.status === "running");
      return entry(stage, runs.length, [h("span.line.result", { title: name }, result), isRunning && badge("running")]);
    }),
  );
}

/** @type {(stage: string, runs: Run[], names: string[], metric: string) => HTMLElement} */
function trend(stage, runs, names, metric) {
  const having = runs.filter((run) => isNumber(valueAt(run.metrics, metric))).reverse();
  const points = having.map((run, position) => {
    const [low, high] = list(valueAt(run.intervals, metric));
    const [title, href] = [labelOf(run), link(["run", run.run_id])];
    return { x: position + 1, y: run.metrics[metric], low, high, title, href, isHollow: !coversAllItems(run) };
  });
  const caveats = [
    points.some(({ low }) => isNumber(low)) && "Whiskers are 95% intervals.",
    points.some(({ isHollow }) => isHollow) && "A hollow point is a run that does not cover all its items.",
    having.length < runs.length && `Not measured in ${counted(runs.length - having.length, "run")}.`,
  ].filter(Boolean);
  return card(
    `Runs of ${stage}`,
    menu("Metric", "metric", options(names, metric)),
    points.length > 0 &&
      lineChart(`${metric} over runs`, "run, oldest first", [{ name: metric, points, style: "both" }], 220),
    caveats.length > 0 && note(caveats.join(" ")),
  );
}

/** @type {(runs: Run[], metric: string | undefined, all: Run[], query: URLSearchParams) => HTMLElement} */
function runList(runs, metric, all, query) {
  const isOneStage = Boolean(query.get("stage"));
  const ticked = query.getAll("pick");
  // In the order of the list, so the older one is A.
  const picked = all.filter((run) => ticked.includes(run.run_id)).map((run) => run.run_id);
  /** @type {(run: Run) => HTMLElement} */
  const tick = ({ run_id: id }) => {
    const checked = ticked.includes(id);
    const pick = checked ? ticked.filter((each) => each !== id) : [...ticked, id].slice(-2);
    const onchange = () => update({ pick }, { replace: true });
    return h("input", { type: "checkbox", checked, onchange, "aria-label": `Pick ${id}` });
  };
  /** @type {(run: Run, field: "metrics" | "intervals" | "lost") => unknown} */
  const result = (run, field) => valueAt(run[field], metric ?? leadingMetric(run) ?? "");
  /** @type {(run: Run) => HTMLElement} */
  const intervalOf = (run) => {
    const [[low, high], lost] = [list(result(run, "intervals")), result(run, "lost")];
    return muted(interval(low, high), lost && ` (${count(lost)} lost)`);
  };
  /** @type {(import("../table.js").Column<Run> | false)[]} */
  const columns = [
    { title: "Pick", kind: "tight", cell: tick },
    { title: "Run", sort: "run_id", cell: (run) => runLink(run.run_id) },
    !isOneStage && { title: "Stage", sort: "stage", cell: (run) => run.stage },
    { title: "Status", sort: "status", cell: (run) => [badge(run.status), remarks(run).map((each) => badge(each))] },
    { title: "Started", sort: "timestamp", cell: (run) => muted(time(run.timestamp).slice(0, 16)) },
    metric === undefined && {
      title: "Metric",
      kind: "wide",
      cell: (run) => h("span.muted", { title: leadingMetric(run) }, leadingMetric(run)),
    },
    {
      title: metric ?? "Value",
      sort: "value",
      kind: "number",
      cell: (run) => leadingMetric(run) !== undefined && measured(result(run, "metrics")),
    },
    { title: "95% interval", kind: "number", cell: intervalOf },
    isOneStage && { title: "Rows", sort: "rows", kind: "number", cell: (run) => count(run.rows) },
    isOneStage && { title: "Time", sort: "seconds", kind: "number", cell: (run) => duration(run.seconds) },
    runs.some((run) => run.cost) && { title: "Cost", sort: "cost", kind: "number", cell: (run) => dollars(run.cost) },
  ];
  const shown = columns.filter((column) => column !== false);
  const page = localPage(runs, query, (run, sort) =>
    sort === "value" ? numeric(result(run, "metrics")) : valueAt(run, sort),
  );
  const statuses = distinct(all.map((run) => text(run.status))).sort();
  return card(
    "Runs",
    toolbar(
      picked.length >= 2
        ? h("a.button.primary", { href: link(["diff"], { a: picked[1], b: picked[0] }) }, "Diff these two")
        : muted(picked.length ? "Pick one more to diff" : "Pick two to diff them"),
      menu("Status", "status", options([["", "any"], ...statuses], query.get("status"))),
      searchBox("Search runs", query),
    ),
    table(shown, page, { query, key: (run) => run.run_id }),
    pager(query, runs.length),
  );
}
