// One run: its heading, its progress, and the tabs that suit what it holds.

import { errorAsValue, getForRun } from "../api.js";
import { h } from "../dom.js";
import { count, counted, time } from "../format.js";
import { link } from "../router.js";
import { PAGE_SIZE } from "../table.js";
import { isNumber, isRecord, record, text } from "../values.js";
import { badge, code, empty, heading, muted, notice, runLink } from "../widgets.js";
import { distributions } from "./distributions.js";
import { flags } from "./flags.js";
import { fetchFiltered, rows } from "./rows.js";
import { hasSeries, series } from "./series.js";
import { summary } from "./summary.js";
import { training } from "./training.js";

/** @typedef {import("../api.js").Run} Run */
/** @typedef {import("../values.js").Fields} Fields */
/**
 * @typedef {object} RunContext
 * @property {Run} run
 * @property {Fields} manifest
 * @property {Fields} payload
 * @property {Fields} provenance
 * @property {import("../api.js").Rows} first The first page of rows.
 * @property {Fields[]} sample Its rows, which show what fields there are.
 * @property {URLSearchParams} query
 */
/** @typedef {(context: RunContext) => Promise<unknown> | unknown} Tab */

/**
 * Its drawing code would slow every other page.
 * @type {Tab}
 */
const sno = (context) => import("./sno.js").then((view) => view.sno(context));

/** @type {(run: Run) => boolean} */
export const coversAllItems = (run) => run.status === "complete" && run.limit == null && run.shard == null;

/**
 * What a reader should know before comparing this run with another.
 * @type {(run: Run) => string[]}
 */
export const remarks = (run) =>
  [
    run.is_thinker && "Thinker",
    run.limit != null && `limit ${text(run.limit)}`,
    run.shard != null &&
      `shard ${isRecord(run.shard) ? Object.values(run.shard).map(text).join("/") : text(run.shard)}`,
    Boolean(run.replay_of) && "replay",
    Boolean(run.failed) && `${count(run.failed)} failed`,
  ].filter((remark) => remark !== false);

/** @type {(run: Run) => string} */
export const labelOf = (run) => [run.run_id, ...remarks(run)].join(", ");

/** @type {(id: unknown) => HTMLElement} */
export const noSuchRun = (id) => empty("There is no such run", "This workspace has no run ", code(id), ".");

/**
 * The stage's last complete run before this one.
 * @type {(runs: Run[], run: Run) => Run | undefined}
 */
export function runBefore(runs, run) {
  const earlier = runs
    .slice(runs.indexOf(run) + 1)
    .filter((other) => other.stage === run.stage && other.status === "complete");
  return earlier.find((other) => other.data != null && other.data === run.data) ?? earlier[0];
}

/** @type {(context: RunContext, asked: string) => [name: string, title: string, tab: Tab][]} */
function tabsOf(context, asked) {
  const { run, payload, first, sample } = context;
  const hasSteps = ["steps.jsonl", "step_metrics"].includes(text(first.source));
  const isTraining = hasSteps || ["train", "claims-train"].includes(run.stage);
  const hasFlags =
    ["antagonist", "claims-antagonist"].includes(run.stage) ||
    isRecord(record(payload.summary).severity_breakdown) ||
    sample.some((row) => Array.isArray(row.issues) && "severity" in row);
  const isAnalysis = run.stage === "ideas-analyze";
  /** @type {[isShown: boolean, name: string, title: string, tab: Tab][]} */
  const all = [
    [true, "", "Summary", summary],
    [isTraining, "training", "Training", training],
    [hasFlags, "flags", "Flags", flags],
    [isAnalysis, "distributions", "Distributions", distributions],
    [!isAnalysis && !isTraining && hasSeries(context), "series", "Series", series],
    [true, "rows", "Rows", rows],
    // It shows one row, so it is reached from that row.
    [asked === "sno", "sno", "SNO", sno],
  ];
  return all.filter(([isShown]) => isShown).map(([, ...tab]) => tab);
}

/** @type {(context: RunContext) => HTMLElement} */
function progress({ payload, first }) {
  const total = [payload.items, payload.steps].find(isNumber);
  const noun = first.source === "steps.jsonl" ? "step" : "row";
  return h(
    "div.progress",
    {},
    h("progress", { "aria-label": "Progress", max: total, value: total && first.total }),
    h("span", {}, total ? `${count(first.total)} of ${counted(total, noun)}` : `${counted(first.total, noun)} so far`),
  );
}

/** @type {import("../main.js").View} */
export async function run({ path: [, id, tabName = ""], query, listing }) {
  const run = listing.runs.find((each) => each.run_id === id);
  if (!run) return noSuchRun(id);
  // A sort takes the server longest, so it starts now. The tab finds the answer cached, and reports any failure.
  if (tabName === "rows" && run.status !== "running") fetchFiltered({ run, query }).catch(() => {});
  const [manifest, answer] = await Promise.all([
    getForRun(run, "/manifest"),
    getForRun(run, "/api/rows", { offset: 0, limit: PAGE_SIZE }).catch(errorAsValue),
  ]);
  /** @type {import("../api.js").Rows} */
  const first = { source: null, total: 0, matching: 0, broken: 0, rows: [], ...answer };
  const [payload, provenance] = [record(manifest.payload), record(manifest.provenance)];
  const sample = first.rows.map(({ row }) => record(row));
  const context = { run, manifest, payload, provenance, first, sample, query };
  const tabs = tabsOf(context, tabName);
  const [shownName, , tab] = tabs.find(([name]) => name === tabName) ?? tabs[0];
  const tabLinks = tabs.map(([name, title]) => {
    const href = link(["run", id, name].filter(Boolean), { position: name === "sno" && query.get("position") });
    return h("a", { href, "aria-current": name === shownName && "page", "data-key": name }, title);
  });
  const before = !run.is_thinker && runBefore(listing.runs, run);
  return [
    heading(
      [h("a", { href: link([], { stage: run.stage }) }, run.stage), muted(" / "), run.run_id],
      badge(run.status),
      remarks(run).map((remark) => badge(remark)),
      muted(time(run.timestamp)),
      run.replay_of && muted("replays ", runLink(run.replay_of)),
      before && h("a.button.end", { href: link(["diff"], { a: before.run_id, b: id }) }, "Diff with the previous run"),
    ),
    run.status === "running" && progress(context),
    payload.error != null && notice("bad", h("pre", {}, text(payload.error))),
    answer.error && notice("warn", `The rows cannot be read: ${answer.error}`),
    h("nav.tabs", { "aria-label": "Views of the run" }, tabLinks),
    h("div.stack", { "data-key": shownName }, await tab(context)),
  ];
}
