// An answer with its unsupported spans marked, and what the sources say of each.

import { h } from "../dom.js";
import { isNumber, records, text } from "../values.js";
import { badge, meter, muted, quotation, toolbar } from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */

/**
 * Spans count characters, and a JavaScript string counts UTF-16 units.
 * @type {(answer: string, spans: Fields[]) => unknown[]}
 */
function marked(answer, spans) {
  const characters = [...answer];
  const parts = [];
  let at = 0;
  for (const { start, end, status } of spans) {
    if (!isNumber(start) || !isNumber(end) || start < at || end <= start) continue;
    parts.push(characters.slice(at, start).join(""));
    parts.push(h("mark", { title: text(status) }, characters.slice(start, end).join("")));
    at = end;
  }
  return [...parts, characters.slice(at).join("")];
}

/** @type {(row: Fields) => unknown} */
export function checkedAnswer(row) {
  const spans = records(row.unsupported);
  return [
    row.question != null && h("p.lead", {}, text(row.question)),
    h("p.answer", {}, marked(text(row.answer), spans)),
    spans.map((span) =>
      h(
        "div.finding",
        {},
        toolbar(badge(span.status ?? "unsupported"), h("strong", {}, text(span.text))),
        h("div.toolbar.scores", {}, h("span", {}, muted("supported "), meter(span.probability))),
        span.quote != null && quotation("nearest in the contexts", span.quote),
      ),
    ),
  ];
}
