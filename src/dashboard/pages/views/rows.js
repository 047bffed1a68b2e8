// The rows of any run. The server sorts, filters and pages them.

import { getForRun } from "../api.js";
import { h } from "../dom.js";
import { count, counted, decimal, plain } from "../format.js";
import { update } from "../router.js";
import { pager, serverPage, table } from "../table.js";
import { distinct, isNumber, isRecord, pathsOf, record, text, valueAt } from "../values.js";
import { badge, card, empty, menu, muted, notice, options, searchBox, toneOf, toolbar } from "../widgets.js";
import { rowDetail } from "./row-detail.js";

/** @typedef {import("./run.js").RunContext} RunContext */
/** @typedef {import("../api.js").PositionedRow} PositionedRow */

const MAX_COLUMNS = 9;
const LONG_TEXT = 40;
const MAX_CHARACTERS = 300;
/** @type {import("../widgets.js").Choice[]} */
const SUBSETS = [
  ["", "all rows"],
  ["failed", "failed rows"],
];

/** What a reader of a shipped pipeline's rows looks at first. Other stages show their first fields. */
const DEFAULT_COLUMNS = new Map([
  ["claims-answers", "id question answer supported faithfulness gold.faulty"],
  ["claims-check", "id claim verdict source gold.abstract.gold gold.abstract.label_only"],
  [
    "claims-eval",
    "id gold_claim validation.schema_valid validation.citation_valid validation.entailment_score validation.semantic_similarity validation.overall_pass trust.score",
  ],
  ["claims-antagonist", "id hypothesis severity metrics.entailment_score metrics.chirality_score metrics.beta1"],
  ["claims-pairs", "hypothesis_a hypothesis_b score opposition entanglement cscore"],
  ["claims-synthesize", "id hypothesis accepted generation round_count trust.score"],
  ["claims-train", "global_step epoch loss learning_rate gradient_norm citation_invalid_rate num_tokens seconds"],
  ["ideas-ideate", "paper_id condition source idea.method turns"],
  ["audit-ask", "id query complexity eta_score guardian_safety_status cocoon_integrity quarantined"],
  [
    "eval",
    "index claim_id schema_valid citation_valid entailment_score semantic_similarity chirality_score overall_pass",
  ],
]);

/**
 * The page of rows that the URL asks for.
 * @type {(context: Pick<RunContext, "run" | "query">, parameters: import("../router.js").Parameters) => Promise<import("../api.js").Rows>}
 */
export function fetchRows({ run, query }, parameters) {
  const view = { sort: query.get("sort"), descending: query.has("descending"), search: query.get("search") };
  return serverPage(
    query,
    (range) => getForRun(run, "/api/rows", { ...range, ...view, ...parameters }),
    (page) => page.matching,
  );
}

/** @type {(context: Pick<RunContext, "run" | "query">) => Promise<import("../api.js").Rows>} */
export const fetchFiltered = (context) =>
  fetchRows(context, { filter: context.query.getAll("filter"), only: context.query.get("only") });

/**
 * A column for a field, laid out by what the field holds in these rows.
 * @type {(path: string, rows: unknown[], title?: string) => import("../table.js").Column<PositionedRow>}
 */
export function fieldColumn(path, rows, title = path) {
  const values = rows.map((row) => valueAt(row, path)).filter((value) => value != null);
  const isNumeric = values.length > 0 && values.every(isNumber);
  const hasDecimals = isNumeric && !values.every(Number.isInteger);
  const isLong = !isNumeric && values.some((value) => plain(value).length > LONG_TEXT);
  /** @type {(placed: PositionedRow) => unknown} */
  const cell = ({ row }) => {
    const value = valueAt(row, path);
    if (value == null) return muted(plain(value));
    if (typeof value === "boolean") return h(`span.truth.${value}`, {}, String(value));
    if (hasDecimals) return h("span", { title: value }, decimal(value));
    if (toneOf(value) !== "neutral" || path === "verdict") return badge(value);
    const shown = plain(value).slice(0, MAX_CHARACTERS);
    return h(`span.${path === "error" ? "failure" : ""}`, { title: isLong && shown }, shown);
  };
  return { title, sort: path, cell, kind: isNumeric ? "number" : isLong ? "wide" : undefined };
}

/** @type {(context: RunContext, columns: import("../table.js").Column<PositionedRow>[], rows: PositionedRow[]) => HTMLElement} */
export const rowTable = ({ run, query, provenance }, columns, rows) =>
  table(columns, rows, {
    query,
    key: ({ position }) => String(position),
    detail: (placed) => rowDetail(placed, run.run_id, provenance),
  });

/** @type {(stage: string, paths: string[]) => string[]} */
function defaultColumns(stage, paths) {
  const usual = (DEFAULT_COLUMNS.get(stage)?.split(" ") ?? []).filter((path) => paths.includes(path));
  const shown = usual.length > 1 ? usual : paths.slice(0, MAX_COLUMNS);
  return distinct([...shown, ...paths.filter((path) => path === "error")]);
}

/** @type {(paths: string[], shown: string[]) => HTMLElement} */
function columnPicker(paths, shown) {
  const choices = paths.map((path) => {
    const checked = shown.includes(path);
    const onchange = () =>
      update({ column: checked ? shown.filter((each) => each !== path) : [...shown, path] }, { replace: true });
    return h("label", { "data-key": path }, h("input", { type: "checkbox", checked, onchange }), path);
  });
  return h("details.picker", {}, h("summary.button", {}, "Columns"), h("div", {}, choices));
}

/** @type {(paths: string[], filters: string[]) => HTMLElement} */
function filterForm(paths, filters) {
  /** @type {(event: SubmitEvent & { currentTarget: HTMLFormElement }) => void} */
  const onsubmit = (event) => {
    event.preventDefault();
    const { field, value } = event.currentTarget;
    update({ filter: distinct([...filters, `${field.value}:${value.value}`]), page: null });
    value.value = "";
  };
  return h(
    "form.control",
    { onsubmit },
    h("select", { name: "field", "aria-label": "Field to filter by" }, options(paths)),
    "is",
    h("input.short", { name: "value", "aria-label": "Value to filter by", placeholder: "value", autocomplete: "off" }),
    h("button", { type: "submit" }, "Filter"),
  );
}

/** @type {(filters: string[]) => unknown} */
const chips = (filters) =>
  filters.map((filter) => {
    const onclick = () => update({ filter: filters.filter((each) => each !== filter), page: null });
    const attributes = { type: "button", onclick, "aria-label": `Remove the filter ${filter}`, "data-key": filter };
    return h("button.chip", attributes, `${filter.replace(":", " is ")} ×`);
  });

/** @type {import("./run.js").Tab} */
export async function rows(context) {
  const { run, first, sample, query } = context;
  if (!first.total && !first.broken)
    return empty(run.status === "running" ? "No row is finished yet" : "This run has no rows");
  const filters = query.getAll("filter");
  const page = await fetchFiltered(context);
  const seen = [...sample, ...page.rows.map(({ row }) => record(row))];
  const paths = pathsOf(seen, (value) => !Array.isArray(value) || !value.some(isRecord));
  const shown = query.has("column") ? query.getAll("column") : defaultColumns(run.stage, paths);
  /** @type {(path: string) => string} */
  const titleOf = (path) => (run.stage === "claims-eval" ? path.replace("validation.", "") : path);
  const columns = shown.map((path) => fieldColumn(path, seen, titleOf(path)));
  /** @type {import("../table.js").Column<PositionedRow>} */
  const wholeRow = { title: "row", kind: "wide", cell: ({ row }) => text(row) };
  return [
    page.broken > 0 &&
      notice("warn", `Left out: ${counted(page.broken, "line")} of ${page.source} that cannot be read.`),
    card(
      "Rows",
      toolbar(
        chips(filters),
        filterForm(paths, filters),
        menu("Show", "only", options(SUBSETS, query.get("only"))),
        columnPicker(distinct([...paths, ...shown]), shown),
        searchBox("Search rows", query),
      ),
      rowTable(context, columns.length ? columns : [wholeRow], page.rows),
      pager(query, page.matching, page.matching < page.total && ` that match, of ${count(page.total)}`),
    ),
  ];
}
