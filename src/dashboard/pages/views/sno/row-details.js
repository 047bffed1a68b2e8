// The open rows that hold SNOs: an evaluated one, a synthesis, and an opposed pair.

import { disclosure, h } from "../../dom.js";
import { decimal, plain } from "../../format.js";
import { isNumber, list, record, records, text } from "../../values.js";
import { badge, facts, measured, meter, muted, part, prose, quotation, unevenColumns } from "../../widgets.js";
import { issueList } from "../issues.js";
import { findingList } from "./rounds.js";
import { trustBreakdown } from "./trust.js";

/** @typedef {import("../../values.js").Fields} Fields */

/** @type {(completion: unknown) => HTMLElement} */
export function snoText(completion) {
  const lines = text(completion)
    .split("\n")
    .map((line) => {
      const [, tag, rest] = /^((?:CLAIM\[[^\]]*\][^:]*|RELATION):)?(.*)$/s.exec(line) ?? [];
      return h("div", {}, tag && h("strong", {}, tag), rest);
    });
  return h("div.sno", {}, lines);
}

/** @type {(row: Fields) => unknown} */
export const acceptance = ({ accepted }) =>
  typeof accepted === "boolean" && badge(accepted ? "accepted" : "refused", accepted ? "good" : "bad");

/** @type {(passed: unknown, ...remark: unknown[]) => unknown} */
const outcome = (passed, ...remark) => [
  passed == null ? badge("unmeasured") : badge(passed ? "pass" : "fail", passed ? "good" : "bad"),
  " ",
  remark,
];

/** @type {(checks: Fields) => [string, unknown][]} */
function schemaAndCitations(checks) {
  const errors = list(checks.schema_errors).map((error) => text(record(error).message ?? error));
  const invented = list(checks.fabricated_ids);
  /** @type {[string, unknown]} */
  const stance = ["Stance", outcome(false, `it ${text(checks.stance)} the gold claim, against the gold label`)];
  return [
    ["Schema", outcome(checks.schema_valid, errors.join("; "))],
    [
      "Citations",
      outcome(
        checks.citation_valid,
        `cites ${plain(list(checks.cited_ids))}`,
        invented.length > 0 && `; invented ${plain(invented)}`,
        records(checks.unsupported_evidence).map(({ message }) => `; ${text(message)}`),
      ),
    ],
    ...(checks.stance_reversed === true ? [stance] : []),
  ];
}

/** @type {(row: Fields) => unknown} */
const trustPart = ({ trust }) => trust != null && part("Trust", trustBreakdown(trust));

/** @type {(shared: unknown) => HTMLElement} */
function sharedEvidence(shared) {
  const quotes = records(shared).map(({ doc_id: id, passages }) =>
    list(passages).length
      ? list(passages).map((passage) => quotation(`document ${text(id)}`, passage))
      : muted(`Both cite document ${text(id)}, but no sentence is quoted by both.`),
  );
  return part("Shared evidence", h("div.finding", {}, quotes.length ? quotes : muted("They share no document.")));
}

/** @type {(row: Fields) => unknown} */
export function evaluatedSno(row) {
  const checks = row.validation;
  /** @type {(value: unknown) => unknown} */
  const score = (value) => isNumber(value) && decimal(value);
  const relations = records(record(row.relations).each).map(({ from, label, to, score }) =>
    h("div", {}, meter(score), ` ${text(from)} ${text(label)} ${text(to)}`),
  );
  return [
    unevenColumns(
      h(
        "div",
        {},
        row.gold_claim != null && part("Gold claim", prose(row.gold_claim)),
        part("SNO", snoText(row.completion)),
        trustPart(row),
      ),
      part(
        "Validation",
        facts([
          ...schemaAndCitations(checks),
          ["Entailment", outcome(checks.entailment_pass, score(checks.entailment_score))],
          ["Similarity", outcome(checks.similarity_pass, score(checks.semantic_similarity))],
          ["Paraphrase", outcome(checks.paraphrase_accepted)],
          ["Overall", outcome(checks.overall_pass)],
          ["Grounding", meter(record(row.grounding).score)],
          ["Relations", relations.length > 0 && relations],
          ["Chirality", meter(record(row.chirality).score)],
          ["Independent cycles (β₁)", plain(row.beta1)],
        ]),
      ),
    ),
    row.prompt != null && disclosure("Prompt", () => h("pre.raw", { tabindex: 0 }, text(row.prompt))),
  ];
}

/** @type {(row: Fields) => unknown} */
export function synthesis(row) {
  const parents = list(row.parents).map((id) => {
    const parent = records(row.lineage).find((entry) => text(entry.id) === text(id));
    return quotation(id, parent?.hypothesis);
  });
  return [
    h("p.lead", {}, acceptance(row), " ", text(row.hypothesis)),
    unevenColumns(
      h(
        "div",
        {},
        parents.length > 0 && part("Parents", h("div.finding", {}, parents)),
        sharedEvidence(row.shared_evidence),
        part("SNO", snoText(row.completion)),
        list(row.findings).length > 0 && part("Why it was refused", findingList(row.findings)),
        list(row.issues).length > 0 && part("The antagonist's issues", issueList(row.issues)),
      ),
      h(
        "div",
        {},
        part(
          "Checks",
          facts([
            ...schemaAndCitations(record(row.validation)),
            ["Generation", plain(row.generation)],
            ["Rounds", row.rounds.length],
          ]),
        ),
        trustPart(row),
      ),
    ),
  ];
}

/** @type {(row: Fields) => unknown} */
export function opposedPair(row) {
  const sides = ["a", "b"].map((side) =>
    part(
      `Hypothesis ${side}`,
      h("p.lead", {}, text(row[`hypothesis_${side}`])),
      h("div.toolbar.scores", {}, muted(text(row[side])), h("span", {}, muted("trust "), meter(row[`trust_${side}`]))),
    ),
  );
  return unevenColumns(
    h("div", {}, sides, sharedEvidence(row.shared_evidence)),
    part(
      "Scores",
      facts([
        ["Score", meter(row.score)],
        ["Opposition", meter(row.opposition)],
        ["Entanglement", meter(row.entanglement)],
        ["Cosine", measured(row.cosine)],
        ["CScore", measured(row.cscore)],
        ["Opposed in the gold labels", row.opposed_by_people != null && plain(row.opposed_by_people)],
      ]),
    ),
  );
}
