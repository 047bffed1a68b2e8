// Two runs: whether B is better than A, which rows flipped, and why.

import { errorAsValue, get, getForRun } from "../api.js";
import { changeChart } from "../charts.js";
import { h } from "../dom.js";
import { ABSENT, count, counted, digest, interval, plain, signed, time } from "../format.js";
import { link } from "../router.js";
import { pager, serverPage, table } from "../table.js";
import { entries, isNumber, isRecord, list, record, records, text } from "../values.js";
import {
  badge,
  card,
  code,
  empty,
  heading,
  measured,
  menu,
  muted,
  note,
  notice,
  options,
  part,
  runLink,
  toneOf,
} from "../widgets.js";
import { rowDetail } from "./row-detail.js";
import { labelOf, noSuchRun, runBefore } from "./run.js";

/** @typedef {import("../api.js").Run} Run */
/** @typedef {import("../values.js").Fields} Fields */

const MAX_CHOICES = 200;
const MAX_CHANGES = 3;

/** @type {import("../main.js").View} */
export async function diff({ listing: { runs }, query }) {
  const b = query.has("b") ? runs.find((run) => run.run_id === query.get("b")) : newestWithPair(runs);
  const a = query.has("a") ? runs.find((run) => run.run_id === query.get("a")) : b && runBefore(runs, b);
  if (!a || !b) {
    const unknown = [!a && query.get("a"), !b && query.get("b")].find(Boolean);
    if (unknown) return noSuchRun(unknown);
    const overview = h("a", { href: link([]) }, "runs");
    return empty("Nothing to compare yet", "Run a command twice, or pick any two among the ", overview, ".");
  }
  const version = [a, b].some((run) => run.status === "running") ? null : `${a.status} ${b.status}`;
  /** @type {Fields} */
  const result = await serverPage(
    query,
    (range) => get("/api/diff", { a: a.run_id, b: b.run_id, ...range }, version),
    (answer) => record(answer.rows).flipped ?? 0,
  ).catch(errorAsValue);
  const top = heading(
    ["Diff", muted(" / "), a.stage === b.stage ? a.stage : `${a.stage} and ${b.stage}`],
    pickers(runs, a, b),
  );
  if (result.error) return [top, notice("warn", `These runs cannot be compared: ${result.error}`)];
  return [
    top,
    verdict(result, a, b),
    list(result.notes).map((each) => notice("info", text(each))),
    metrics(entries(result.metrics), list(result.judged_by)),
    cause(record(result.cause)),
    await flips(result, a, b, query),
  ];
}

/** @type {(runs: Run[]) => Run | undefined} */
function newestWithPair(runs) {
  const complete = runs.filter((run) => run.status === "complete" && !run.is_thinker);
  const stages = Map.groupBy(complete, (run) => run.stage);
  return [...stages.values()].find((ofStage) => ofStage.length > 1)?.[0];
}

/** @type {(runs: Run[], a: Run, b: Run) => HTMLElement} */
function pickers(runs, a, b) {
  /** @type {(label: string, side: "a" | "b", chosen: Run) => HTMLElement} */
  const picker = (label, side, chosen) => {
    const near = new Set([...runs.filter((run) => run.stage === chosen.stage).slice(0, MAX_CHOICES), chosen]);
    /** @type {import("../widgets.js").Choice[]} */
    const choices = [...near].map((run) => [run.run_id, labelOf(run)]);
    return menu(label, side, options(choices, chosen.run_id), { a: a.run_id, b: b.run_id, open: null });
  };
  const swap = h("a.button", { href: link(["diff"], { a: b.run_id, b: a.run_id }) }, "Swap");
  return h("div.toolbar.end", {}, picker("A", "a", a), picker("B", "b", b), swap);
}

/** @type {(ofA: unknown, ofB: unknown) => string} */
const both = (ofA, ofB) => `${count(ofA)} / ${count(ofB)}`;

/** @type {(result: Fields, a: Run, b: Run) => HTMLElement} */
function verdict(result, a, b) {
  const rows = record(result.rows);
  const title = result.verdict === "undecided" ? "Undecided" : `B is ${text(result.verdict)} than A`;
  const decidingMetrics = entries(result.metrics)
    .filter(([name]) => list(result.judged_by).includes(name))
    .map(([name, { change, low, high, note }]) =>
      h(
        "p",
        {},
        `${name} `,
        h("strong", {}, signed(change)),
        isNumber(low) ? ` (95% interval ${interval(low, high, signed)})` : note && ` (${text(note)})`,
      ),
    );
  /** @type {(name: string, value: unknown) => HTMLElement} */
  const figure = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  /** @type {(side: string, run: Run) => HTMLElement} */
  const side = (side, run) => h("p", {}, muted(`${side} `), runLink(run.run_id), muted(` ${time(run.timestamp)}`));
  return h(
    `section.verdict.${toneOf(result.verdict)}`,
    { "aria-label": "Verdict" },
    h("div", {}, h("h2", {}, title), decidingMetrics),
    h("div.sides", {}, side("A", a), side("B", b)),
    h(
      "dl",
      {},
      figure("Paired rows", count(rows.paired)),
      figure("Flipped", count(rows.flipped)),
      figure("Only in A / B", both(rows.only_a, rows.only_b)),
      figure("Failed in A / B", both(rows.failed_a, rows.failed_b)),
    ),
  );
}

/** @type {(named: [string, Fields][], deciding: string[]) => HTMLElement} */
function metrics(named, deciding) {
  if (!named.length) return card("Metrics", null, note("The runs have no metric in common."));
  /** @type {Fields[]} */
  const rows = named.map(([name, metric]) => ({ ...record(metric), name }));
  // A count of tokens would flatten every rate on the same axis.
  /** @type {(row: Fields) => number} */
  const scaleOf = (row) => Math.max(1, ...[row.a, row.b].filter(isNumber).map(Math.abs));
  const changes = rows.map((row) => {
    const [y, low, high] = [row.change, row.low, row.high].map((value) =>
      isNumber(value) ? value / scaleOf(row) : null,
    );
    const remark = `${signed(row.change)} (${isNumber(row.low) ? interval(row.low, row.high, signed) : "no interval"})`;
    return { y, low, high, title: row.name, remark, tone: toneOf(row.verdict) };
  });
  /** @type {import("../table.js").Column<Fields>} */
  const lost = { title: "Lost in A / B", kind: "number", cell: (row) => muted(both(row.lost_a, row.lost_b)) };
  /** @type {import("../table.js").Column<Fields>[]} */
  const columns = [
    {
      title: "Metric",
      kind: "wide",
      cell: ({ name }) => h(deciding.includes(name) ? "strong" : "span", { title: name }, name),
    },
    { title: "A", kind: "number", cell: (row) => measured(row.a) },
    { title: "B", kind: "number", cell: (row) => measured(row.b) },
    { title: "Change", kind: "number", cell: (row) => h("strong", {}, signed(row.change)) },
    {
      title: "95% interval",
      kind: "number",
      cell: (row) => h("span.muted", { title: row.method }, interval(row.low, row.high, signed)),
    },
    { title: "n", kind: "number", cell: (row) => muted(count(row.n)) },
    ...(rows.some((row) => row.lost_a || row.lost_b) ? [lost] : []),
    { title: "Verdict", cell: (row) => badge(row.verdict) },
  ];
  const noted = rows.filter((row) => row.note);
  const caveats = [...Map.groupBy(noted, (row) => text(row.note))];
  return card(
    "Metrics",
    muted("B minus A, over the items that both runs have"),
    h("div.aligned", {}, table(columns, rows), changeChart("Change of each metric", changes)),
    rows.some((row) => scaleOf(row) > 1) && note("The change of a metric above 1 is drawn as a share of its value."),
    caveats.map(([words, those]) => note(`${those.map(({ name }) => name).join(", ")}: ${words}`)),
  );
}

/** @type {(before: unknown, after: unknown) => unknown} */
const fromTo = (before, after) => [h("del", {}, before), muted(" → "), h("ins", {}, after)];

/** @type {(unified: unknown) => HTMLElement} */
function luaDiff(unified) {
  const lines = text(unified)
    .replace(/^--- .*\n\+\+\+ .*\n/, "")
    .replace(/\n$/, "")
    .split("\n");
  /** @type {Record<string, string>} */
  const tags = { "+": "ins", "-": "del", "@": "span.muted" };
  const marked = lines.map((line) => h(tags[line[0]] ?? "span", {}, `${line}\n`));
  return h("pre.patch", { tabindex: 0 }, marked);
}

/** @type {(cause: Fields) => HTMLElement} */
function cause(cause) {
  const [lua, flags, inputs, models] = [cause.lua, cause.arguments, cause.inputs, cause.models].map(records);
  /** @type {(name: unknown, change: unknown) => HTMLElement} */
  const line = (name, change) => h("p.change", {}, code(name), " ", change);
  /** @type {(title: string, changes: Fields[], show: (change: Fields) => unknown) => unknown} */
  const changed = (title, changes, show) => changes.length > 0 && part(title, changes.map(show));
  const parts = [
    changed("Arguments", flags, ({ name, a, b }) => line(name, fromTo(text(a) || ABSENT, text(b) || ABSENT))),
    changed("Inputs", inputs, ({ path, a, b }) => line(path, fromTo(digest(a), digest(b)))),
    changed("Models", models, ({ name, a, b, differences }) =>
      line(name, a == null ? "only in B" : b == null ? "only in A" : plain(differences)),
    ),
    lua.map((file) => h("div.part", {}, line(file.path, badge(file.status)), file.diff && luaDiff(file.diff))),
  ];
  const isSame = [lua, flags, inputs, models].every((each) => !each.length);
  return card(
    "Cause",
    muted("What differs in the runs' Lua files, arguments, inputs and models"),
    isSame ? note("The Lua files, arguments, inputs and models are the same.") : h("div.padded", {}, parts),
  );
}

/**
 * A row's own fields, such as its verdict, say more than those deep inside it.
 * @type {(flip: Fields) => Fields[]}
 */
function mainChanges(flip) {
  const all = records(flip.changes);
  const short = all.filter(({ a, b }) => !isRecord(a) && !isRecord(b));
  const own = short.filter(({ path }) => !/[.[]/.test(path));
  return own.length ? own.slice(0, MAX_CHANGES) : (short.length ? short : all).slice(0, 1);
}

/** @type {(change: Fields) => HTMLElement} */
function changeLine({ path, a, b }) {
  /** @type {(value: unknown) => string} */
  const short = (value) => (plain(value).length > 60 ? `${plain(value).slice(0, 60)}…` : plain(value));
  return h("div", {}, muted(`${text(path)} `), fromTo(short(a), short(b)));
}

/** @type {(result: Fields, a: Run, b: Run, query: URLSearchParams) => Promise<HTMLElement>} */
async function flips(result, a, b, query) {
  const [flipped, totals] = [records(result.flipped), record(result.rows)];
  /** @type {(flip: Fields) => string} */
  const key = (flip) => text(flip.id);
  /** @type {(run: Run, side: string, offset: unknown) => Promise<HTMLElement>} */
  const whole = async (run, side, offset) => {
    const [row] = isNumber(offset) ? (await getForRun(run, "/api/rows", { offset, limit: 1 })).rows : [];
    return part(`In ${side}`, row ? rowDetail(row, run.run_id, {}) : muted("There is no such row."));
  };
  const opened = flipped.filter((flip) => query.getAll("open").includes(key(flip)));
  const sides = await Promise.all(
    opened.map((flip) => Promise.all([whole(a, "A", flip.position_a), whole(b, "B", flip.position_b)])),
  );
  /** @type {(flip: Fields) => unknown} */
  const detail = (flip) => [
    records(flip.changes).length > mainChanges(flip).length &&
      part("All changes", records(flip.changes).map(changeLine)),
    h("div.columns", {}, sides[opened.indexOf(flip)]),
  ];
  /** @type {(flip: Fields) => unknown} */
  const changes = (flip) => {
    const [all, shown] = [records(flip.changes), mainChanges(flip)];
    const rest = all.length > shown.length && muted(`and ${all.length - shown.length} more`);
    return h("div.changes", {}, shown.map(changeLine), rest);
  };
  /** @type {import("../table.js").Column<Fields>[]} */
  const columns = [
    { title: "id", cell: key },
    { title: "Effect", cell: (flip) => badge(flip.effect) },
    { title: "Item", kind: "wide", cell: (flip) => h("span", { title: flip.about }, text(flip.about)) },
    { title: "Changes", kind: "wrap", cell: changes },
  ];
  const others = [
    "A row has flipped if a label, a count or a true-or-false value changed.",
    totals.changed > 0 && `Only decimal numbers or long texts changed in ${counted(totals.changed, "more row")}.`,
    list(totals.added_fields).length > 0 && `Only B has ${plain(totals.added_fields)}.`,
    list(totals.removed_fields).length > 0 && `Only A has ${plain(totals.removed_fields)}.`,
  ];
  return card(
    "Flipped rows",
    muted(others.filter(Boolean).join(" ")),
    table(columns, flipped, { query, key, detail, none: "No row's result changed." }),
    totals.flipped > 0 && pager(query, totals.flipped),
  );
}
