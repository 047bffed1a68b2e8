// What an open row shows. A row is known by its fields, so a user's script that keeps them gets the same.

import { h } from "../dom.js";
import { link } from "../router.js";
import { entries, isNumber, isRecord, list, record, records, text } from "../values.js";
import { badge, meter, muted, notice, quotation, rawJson, toolbar, tree } from "../widgets.js";
import { checkedAnswer } from "./answer.js";
import { flagged } from "./issues.js";
import { evaluatedSno, opposedPair, synthesis } from "./sno/row-details.js";

/** @typedef {import("../values.js").Fields} Fields */

/** @type {(row: unknown) => unknown} */
function detailOf(row) {
  const fields = record(row);
  if (Array.isArray(fields.documents) && "verdict" in fields) return checkedClaim(fields);
  if (Array.isArray(fields.unsupported) && typeof fields.answer === "string") return checkedAnswer(fields);
  if (Array.isArray(fields.rounds) && "accepted" in fields && "completion" in fields) return synthesis(fields);
  if (isRecord(fields.validation) && "completion" in fields) return evaluatedSno(fields);
  if ("hypothesis_a" in fields && "hypothesis_b" in fields) return opposedPair(fields);
  if (list(fields.issues).length) return flagged(fields);
  return tree(isRecord(row) ? Object.fromEntries(entries(row).filter(([name]) => name !== "error")) : row);
}

/** @type {(placed: import("../api.js").PositionedRow, runId: string, provenance: Fields) => unknown} */
export function rowDetail({ row, position }, runId, provenance) {
  const fields = record(row);
  const graphLabel = list(fields.lineage).length ? "Open the graph and lineage" : "Open the graph";
  return [
    fields.error != null && notice("bad", h("pre", {}, text(fields.error))),
    typeof fields.completion === "string" &&
      toolbar(h("a.button.primary", { href: link(["run", runId, "sno"], { position }) }, graphLabel)),
    detailOf(row),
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
  return links.length > 0 && toolbar(links);
}

/** @type {(row: Fields) => unknown} */
function checkedClaim(row) {
  const documents = records(row.documents).map((found) =>
    h(
      "div.finding",
      {},
      toolbar(
        badge(found.label ?? "not enough information"),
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
