// What the antagonist flagged: counts by severity and by issue, and the flags themselves.

import { barChart } from "../charts.js";
import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { link } from "../router.js";
import { pager } from "../table.js";
import { distinct, entries, isNumber, list, record, valueAt } from "../values.js";
import { card, empty, measured, menu, note, options, searchBox, tiles, toneOf, toolbar } from "../widgets.js";
import { issueType } from "./issues.js";
import { fetchRows, fieldColumn, rowTable } from "./rows.js";

/** @typedef {import("./run.js").RunContext} RunContext */

const SEVERITIES = ["HIGH", "MEDIUM", "LOW"];

/** @type {import("./run.js").Tab} */
export async function flags(context) {
  const { run, payload, first } = context;
  const summary = record(payload.summary);
  /** @type {(breakdown: unknown) => [string, number][]} */
  const countsOf = (breakdown) => entries(breakdown).filter(([, amount]) => isNumber(amount));
  const severities = countsOf(summary.severity_breakdown).sort(
    ([a], [b]) => SEVERITIES.indexOf(a) - SEVERITIES.indexOf(b),
  );
  const issues = countsOf(summary.issue_breakdown).sort((a, b) => b[1] - a[1]);
  /** @type {(title: string, parameter: string, counts: [string, number][]) => unknown} */
  const breakdown = (title, parameter, counts) => {
    const bars = counts.map(([name, y]) => ({
      y,
      remark: counted(y, "flag"),
      tone: parameter === "severity" ? toneOf(name) : undefined,
      href: link(["run", run.run_id, "flags"], { [parameter]: name }),
    }));
    const names = counts.map(([name]) => name);
    const rows = Math.max(severities.length, issues.length);
    return bars.length > 0 && card(title, null, barChart(title, names, [{ name: "flags", bars }], rows));
  };
  return [
    run.status === "running"
      ? note("The counts appear when the run ends.")
      : tiles([
          ["Records", count(summary.total_records)],
          ["Flagged", count(summary.flagged_records)],
          ["Flag rate", measured(summary.flag_rate)],
          ["High severity", count(record(summary.severity_breakdown).HIGH)],
        ]),
    h("div.columns", {}, breakdown("By severity", "severity", severities), breakdown("By issue", "issue", issues)),
    first.total ? await flagList(context, issues) : empty("This run lists no flags"),
  ];
}

/** @type {(context: RunContext, issueCounts: [string, number][]) => Promise<HTMLElement>} */
async function flagList(context, issueCounts) {
  const { query, sample, first } = context;
  const [severity, issue] = [query.get("severity"), query.get("issue")];
  const sampled = sample.flatMap((row) => list(row.issues));
  const issuePath = sampled.some((each) => typeof each === "string") ? "issues" : "issues.issue_type";
  const page = await fetchRows(context, {
    // Thinker's list holds nothing but flags.
    only: first.source !== "flag_telemetry" && "flagged",
    filter: [severity ? `severity:${severity}` : "", issue ? `${issuePath}:${issue}` : ""],
  });
  const seen = [...sample, ...page.rows.map(({ row }) => row)];
  /** @type {(path: string, title: string) => import("../table.js").Column<import("../api.js").PositionedRow>[]} */
  const ifPresent = (path, title) =>
    seen.some((row) => valueAt(row, path) != null) ? [fieldColumn(path, seen, title)] : [];
  /** @type {import("../table.js").Column<import("../api.js").PositionedRow>[]} */
  const columns = [
    ...ifPresent("claim_id", "Claim"),
    // The server would sort the words by the alphabet, so the menu picks a severity instead.
    { ...fieldColumn("severity", seen, "Severity"), sort: undefined },
    ...ifPresent("hypothesis", "Hypothesis"),
    {
      title: "Issues",
      kind: "wide",
      cell: ({ row }) => h("span.types", {}, distinct(list(record(row).issues).map(issueType)).join(", ")),
    },
    ...ifPresent("metrics.entailment_score", "Entailment"),
    ...ifPresent("metrics.chirality_score", "Chirality"),
  ];
  const countedTypes = issueCounts.map(([name]) => name);
  const types = distinct([...countedTypes, ...sampled.map(issueType), issue ?? ""]).filter(Boolean);
  return card(
    "Flags",
    toolbar(
      menu("Severity", "severity", options([["", "any"], ...SEVERITIES], severity)),
      menu("Issue", "issue", options([["", "any"], ...types], issue)),
      searchBox("Search flags", query),
    ),
    rowTable(context, columns, page.rows),
    pager(query, page.matching),
  );
}
