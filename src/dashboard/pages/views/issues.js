// The antagonist's issues in an open row.

import { h } from "../dom.js";
import { entries, isRecord, list, record, text } from "../values.js";
import { badge, code, muted, part, prose, quotation, toolbar, tree, unevenColumns } from "../widgets.js";

/** @type {(issue: unknown) => string} */
export const issueType = (issue) => text(isRecord(issue) ? issue.issue_type : issue);

/** @type {(issues: unknown) => HTMLElement[]} */
export const issueList = (issues) =>
  list(issues).map((issue) => {
    const { details, severity, rule } = record(issue);
    const { message, shown, quotes, ...rest } = isRecord(details)
      ? details
      : { message: details, shown: null, quotes: [] };
    return h(
      "div.finding",
      {},
      toolbar(badge(severity), h("strong", {}, issueType(issue)), rule != null && muted("rule ", code(rule))),
      message != null && prose(shown ?? message),
      list(quotes).map((quote) => quotation(record(quote).source, record(quote).text ?? quote)),
      entries(rest).length > 0 && tree(rest),
    );
  });

/** @type {(row: import("../values.js").Fields) => unknown} */
export const flagged = (row) => [
  row.hypothesis != null && h("p.lead", {}, text(row.hypothesis)),
  unevenColumns(h("div", {}, issueList(row.issues)), isRecord(row.metrics) && part("Scores", tree(row.metrics))),
];
