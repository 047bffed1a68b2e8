// An analysis of ideas: each source's share of each label, and its distance from the human ideas.

import { barChart } from "../charts.js";
import { h } from "../dom.js";
import { ABSENT, count, decimal, interval } from "../format.js";
import { table } from "../table.js";
import { distinct, isNumber, numeric, records, text } from "../values.js";
import { card, code, menu, muted, note, notice, options, toolbar } from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */
/** @typedef {import("../table.js").Column<Fields>} Column */

/** More bars than this to a label cannot be told apart. */
const MAX_GROUPS = 4;

/** @type {(row: Fields) => string} */
const groupOf = (row) => [row.source, row.condition].map(text).filter(Boolean).join(" ");

/** @type {(title: string, field: string) => Column} */
const estimateColumn = (title, field) => ({
  title,
  kind: "number",
  cell: (row) =>
    isNumber(row[field])
      ? [decimal(row[field]), muted(` (${interval(row[`${field}_low`], row[`${field}_high`])})`)]
      : muted(ABSENT),
});

/** @type {(title: string, field: string, show?: (value: unknown) => string) => Column} */
const numberColumn = (title, field, show = count) => ({ title, kind: "number", cell: (row) => show(row[field]) });

/**
 * Each row is about one source and one `subject`, such as an axis, which is also the name of a field.
 * @type {(title: string, rows: unknown, subject: string, columns: Column[], remark?: string) => unknown}
 */
function tableCard(title, rows, subject, columns, remark) {
  /** @type {Column[]} */
  const leading = [
    { title: "Source", cell: groupOf },
    { title: subject, cell: (row) => text(row[subject.toLowerCase()]) },
    numberColumn("n", "n"),
    numberColumn("Lost", "lost"),
  ];
  const content = [table([...leading, ...columns], records(rows)), remark && note(remark)];
  return records(rows).length > 0 && card(title, null, content);
}

/** @type {import("./run.js").Tab} */
export function distributions({ payload, query }) {
  const shares = records(payload.distributions);
  return [
    shares.length
      ? shareCharts(shares, query)
      : notice(
          "info",
          "This run did not record its label distributions. Run ",
          code("warrant ideas analyze"),
          " again to chart them.",
        ),
    tableCard(
      "Distances from the human ideas",
      payload.groups,
      "Axis",
      [
        numberColumn("Papers", "papers"),
        estimateColumn("Entropy", "entropy"),
        estimateColumn("TVD", "tvd"),
        numberColumn("TVD noise", "tvd_noise", decimal),
        estimateColumn("JSD", "jsd"),
        numberColumn("JSD noise", "jsd_noise", decimal),
      ],
      "TVD is the total variation distance, and JSD the Jensen-Shannon divergence, each with its 95% interval. The noise is the distance that sampling alone would give.",
    ),
    h(
      "div.columns",
      {},
      tableCard("Diagnostics", payload.diagnostics, "Diagnostic", [estimateColumn("Mean", "mean")]),
      tableCard("Steering", payload.steering, "Axis", [estimateColumn("Obeyed", "obeyed")]),
      tableCard("Representation", payload.representation, "Term", [estimateColumn("Mean", "mean")]),
    ),
  ];
}

/** @type {(shares: Fields[], query: URLSearchParams) => unknown} */
function shareCharts(shares, query) {
  // The human group comes first, and the others are set beside it.
  const [reference, ...others] = distinct(shares.map(groupOf));
  const isCrowded = others.length >= MAX_GROUPS;
  const chosen = others.find((group) => group === query.get("group")) ?? others[0];
  const shown = [reference, ...(isCrowded ? [chosen] : others)];
  const charts = [...Map.groupBy(shares, (row) => text(row.axis))].map(([axis, rows]) => {
    const labels = distinct(rows.map((row) => text(row.label)));
    const groups = shown.map((name) => ({
      name,
      bars: labels.map((label) => {
        const row = rows.find((each) => groupOf(each) === name && text(each.label) === label) ?? {};
        return { y: numeric(row.share), low: numeric(row.share_low), high: numeric(row.share_high) };
      }),
    }));
    return card(axis, muted("Share of ideas, with 95% intervals"), barChart(`Shares by ${axis}`, labels, groups));
  });
  return [
    isCrowded && toolbar(menu(`Compare ${reference} with`, "group", options(others, chosen))),
    h("div.columns", {}, charts),
  ];
}
