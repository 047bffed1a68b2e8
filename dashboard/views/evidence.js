// What an open row shows. A row is known by its fields, so a user's script that keeps them gets the same.

import { disclosure, h } from "../dom.js";
import { decimal, plain } from "../format.js";
import { link } from "../router.js";
import { entries, isNumber, isRecord, list, record, records, text } from "../values.js";
import { badge, code, facts, meter, muted, notice, part, prose, rawJson, tree } from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */

/** @type {(row: unknown, provenance: Fields) => unknown} */
export function evidence(row, provenance) {
  const fields = record(row);
  const body =
    Array.isArray(fields.documents) && "verdict" in fields
      ? checkedClaim(fields)
      : isRecord(fields.validation) && "completion" in fields
        ? evaluatedSno(fields)
        : list(fields.issues).length
          ? flagged(fields)
          : tree(isRecord(row) ? Object.fromEntries(entries(row).filter(([name]) => name !== "error")) : row);
  return [
    fields.error != null && notice("bad", h("pre", {}, text(fields.error))),
    body,
    linksOf(fields, provenance),
    rawJson(row),
  ];
}

/**
 * Links to the transcript and the cocoon that a row or a payload names.
 * @type {(fields: Fields, provenance: Fields) => unknown}
 */
export function linksOf({ transcript, cocoon_path: cocoon }, provenance) {
  /** @type {HTMLElement[]} */
  const links = [];
  if (typeof transcript === "string")
    links.push(h("a.button", { href: link(["transcript"], { path: transcript }) }, "Open the transcript"));
  const place = typeof cocoon === "string" && /^(.*?)\/+((?:quarantine\/)?[^/]+)$/.exec(cocoon);
  if (place) {
    const store = text(record(provenance.flags).store) || place[1];
    links.push(h("a.button", { href: link(["cocoon"], { store, name: place[2] }) }, "Open the cocoon"));
  }
  return links.length > 0 && h("div.toolbar", {}, links);
}

/** @type {(source: unknown, words: unknown) => HTMLElement} */
const quotation = (source, words) => h("blockquote", {}, source != null && h("cite", {}, text(source)), text(words));

/** @type {(row: Fields) => unknown} */
function checkedClaim(row) {
  const documents = records(row.documents).map((found) =>
    h(
      "div.finding",
      {},
      h(
        "div.toolbar",
        {},
        badge(found.label ?? "says too little"),
        h("strong", {}, text(found.title)),
        muted(`document ${text(found.doc_id)}`),
      ),
      h(
        "div.toolbar.scores",
        {},
        ["entailment", "neutral", "contradiction"].map((name) => h("span", {}, muted(`${name} `), meter(found[name]))),
      ),
      records(found.quotes).map((quote) =>
        quotation(isNumber(quote.index) ? `sentence ${quote.index}` : null, quote.text),
      ),
    ),
  );
  return [
    h("p.lead", {}, badge(row.verdict), " ", text(row.claim)),
    documents.length ? documents : muted("No document was read."),
  ];
}

/** @type {(row: Fields) => unknown} */
function evaluatedSno(row) {
  const checks = row.validation;
  /** @type {(passed: unknown, ...remark: unknown[]) => unknown} */
  const outcome = (passed, ...remark) => [
    passed == null ? badge("unmeasured") : badge(passed ? "pass" : "fail", passed ? "good" : "bad"),
    " ",
    remark,
  ];
  /** @type {(value: unknown) => unknown} */
  const score = (value) => isNumber(value) && decimal(value);
  const errors = list(checks.schema_errors).map((error) => text(record(error).message ?? error));
  const invented = list(checks.fabricated_ids);
  const lines = text(row.completion)
    .split("\n")
    .map((line) => {
      const [, tag, rest] = /^((?:CLAIM\[[^\]]*\][^:]*|RELATION):)?(.*)$/s.exec(line) ?? [];
      return h("div", {}, tag && h("strong", {}, tag), rest);
    });
  const relations = records(record(row.relations).each).map(({ from, label, to, score }) =>
    h("div", {}, meter(score), ` ${text(from)} ${text(label)} ${text(to)}`),
  );
  return [
    h(
      "div.columns.uneven",
      {},
      h(
        "div",
        {},
        row.gold_claim != null && part("Gold claim", prose(row.gold_claim)),
        part("SNO", h("div.sno", {}, lines)),
      ),
      part(
        "Validation",
        facts([
          ["Schema", outcome(checks.schema_valid, errors.join("; "))],
          [
            "Citations",
            outcome(
              checks.citation_valid,
              `cites ${plain(list(checks.cited_ids))}`,
              invented.length > 0 && `; invented ${plain(invented)}`,
            ),
          ],
          ["Entailment", outcome(checks.entailment_pass, score(checks.entailment_score))],
          ["Similarity", outcome(checks.similarity_pass, score(checks.semantic_similarity))],
          ["Paraphrase", outcome(checks.paraphrase_accepted)],
          ["Overall", outcome(checks.overall_pass)],
          ["Grounding", meter(record(row.grounding).score)],
          ["Relations", relations.length > 0 && relations],
          ["Chirality", meter(record(row.chirality).score)],
          ["β₁", plain(row.beta1)],
        ]),
      ),
    ),
    row.prompt != null && disclosure("Prompt", () => h("pre.raw", { tabindex: 0 }, text(row.prompt))),
  ];
}

/** @type {(issue: unknown) => string} */
export const issueType = (issue) => text(isRecord(issue) ? issue.issue_type : issue);

/** @type {(row: Fields) => unknown} */
function flagged(row) {
  const issues = list(row.issues).map((issue) => {
    const { details, severity, rule } = record(issue);
    const { message, quotes, ...rest } = isRecord(details) ? details : { message: details, quotes: [] };
    return h(
      "div.finding",
      {},
      h(
        "div.toolbar",
        {},
        badge(severity),
        h("strong", {}, issueType(issue)),
        rule != null && muted("rule ", code(rule)),
      ),
      message != null && prose(message),
      list(quotes).map((quote) => quotation(record(quote).source, record(quote).text ?? quote)),
      entries(rest).length > 0 && tree(rest),
    );
  });
  return [
    row.hypothesis != null && h("p.lead", {}, text(row.hypothesis)),
    h("div.columns.uneven", {}, h("div", {}, issues), isRecord(row.metrics) && part("Scores", tree(row.metrics))),
  ];
}
