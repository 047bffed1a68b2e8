// Tables, with their order, page and open rows in the URL.

import { h } from "./dom.js";
import { count } from "./format.js";
import { toggle, update } from "./router.js";

export const PAGE_SIZE = 50;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => unknown} cell
 * @property {"number" | "wide" | "wrap" | "tight"} [kind] `wide` takes the spare width, on one line.
 * @property {string} [sort] Its name in the parameter `sort`.
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {object} [options]
 * @param {URLSearchParams} [options.query] Needed to sort, or to open rows.
 * @param {(row: Row) => string} [options.key]
 * @param {(row: Row) => unknown} [options.detail] What an open row shows.
 * @param {string} [options.none] What to say if there are no rows.
 * @returns {HTMLElement}
 */
export function table(columns, rows, { query = new URLSearchParams(), key, detail, none = "Nothing matches." } = {}) {
  const open = query.getAll("open");
  const width = columns.length + (detail ? 1 : 0);
  const lines = rows.map((row, position) => {
    const id = key?.(row) ?? String(position);
    const cells = columns.map((column) => h(`td.${column.kind ?? ""}`, {}, column.cell(row)));
    if (!detail) return h("tr", { "data-key": id }, cells);
    const isOpen = open.includes(id);
    const opener = h("button.opener", { type: "button", "aria-expanded": String(isOpen), "aria-label": "Details" });
    return [
      h("tr.opens", { "data-key": id, onclick: toggler(id) }, h("td.tight", {}, opener), cells),
      isOpen && h("tr.detail", { "data-key": `detail ${id}` }, h("td", { colspan: width }, h("div", {}, detail(row)))),
    ];
  });
  const titles = [detail && h("td.tight"), columns.map((column) => header(column, query))];
  const body = rows.length ? lines : h("tr", {}, h("td.none", { colspan: width }, none));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)));
}

/**
 * A click anywhere opens the row, unless it follows a link or ends a selection of text.
 * @type {(id: string) => (event: { target: Element }) => void}
 */
const toggler =
  (id) =>
  ({ target }) => {
    if (target.closest("button") || (!target.closest("a") && !getSelection()?.toString())) toggle("open", id);
  };

/** @type {(column: Column<any>, query: URLSearchParams) => HTMLElement} */
function header({ title, kind, sort }, query) {
  const selector = `th.${kind ?? ""}`;
  if (!sort) return h(selector, { scope: "col" }, title);
  const order = query.get("sort") !== sort ? null : query.has("descending") ? "descending" : "ascending";
  // A third click goes back to the order that the rows came in.
  const onclick = () => update({ sort: order !== "descending" && sort, descending: order === "ascending", page: null });
  const button = h("button.sort", { type: "button", onclick, title }, title);
  return h(selector, { scope: "col", "aria-sort": order, "data-key": sort }, button);
}

/**
 * Where the page in the URL starts. One past the end becomes the last.
 * @type {(query: URLSearchParams, total?: number) => number}
 */
function offsetOf(query, total = 2 ** 40) {
  const page = Math.min(Number.parseInt(query.get("page") ?? "", 10) || 1, Math.ceil(total / PAGE_SIZE));
  return Math.max(page - 1, 0) * PAGE_SIZE;
}

/**
 * The page in the URL, from a server that pages.
 * @template Answer
 * @param {URLSearchParams} query
 * @param {(range: { offset: number, limit: number }) => Promise<Answer>} fetchPage
 * @param {(answer: Answer) => number} totalOf
 * @returns {Promise<Answer>}
 */
export async function serverPage(query, fetchPage, totalOf) {
  const answer = await fetchPage({ offset: offsetOf(query), limit: PAGE_SIZE });
  const offset = offsetOf(query, totalOf(answer));
  return offset === offsetOf(query) ? answer : fetchPage({ offset, limit: PAGE_SIZE });
}

/**
 * The page in the URL, of rows that are all here. Absent values sort last either way.
 * @template Row
 * @param {Row[]} rows
 * @param {URLSearchParams} query
 * @param {(row: Row, sort: string) => any} sortValue
 * @returns {Row[]}
 */
export function localPage(rows, query, sortValue) {
  const [sort, sign, offset] = [query.get("sort"), query.has("descending") ? -1 : 1, offsetOf(query, rows.length)];
  if (!sort) return rows.slice(offset, offset + PAGE_SIZE);
  return rows
    .map((row) => ({ row, value: sortValue(row, sort) }))
    .sort(({ value: a }, { value: b }) =>
      a == null || b == null ? Number(a == null) - Number(b == null) : sign * (Number(a > b) - Number(a < b)),
    )
    .slice(offset, offset + PAGE_SIZE)
    .map(({ row }) => row);
}

/** @type {(query: URLSearchParams, total: number, remark?: unknown) => HTMLElement} */
export function pager(query, total, remark) {
  const offset = offsetOf(query, total);
  const [page, last] = [offset / PAGE_SIZE + 1, Math.ceil(total / PAGE_SIZE)];
  /** @type {(label: string, to: number) => HTMLElement} */
  const step = (label, to) => {
    const onclick = () => update({ page: to > 1 && to });
    return h("button", { type: "button", disabled: to === page || to < 1 || to > last, onclick }, label);
  };
  const range = total ? `${count(offset + 1)}–${count(Math.min(offset + PAGE_SIZE, total))} of ${count(total)}` : "0";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", {}, range, remark),
    last > 1 && [step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", last)],
  );
}
