// What the critics made of an SNO.

import { h } from "../../dom.js";
import { decimal } from "../../format.js";
import { entries, isNumber, isRecord, list, record, text } from "../../values.js";
import { badge, listOf, meter, muted, toolbar } from "../../widgets.js";

const MAX_REMARKS = 8;

/**
 * Some rows hold only the score.
 * @type {(trust: unknown) => unknown}
 */
export const trustScore = (trust) => (isRecord(trust) ? trust.score : trust);

/** @type {(name: string, critique: import("../../values.js").Fields, hasVetoed: boolean) => HTMLElement} */
function critic(name, { score, weight, remarks }, hasVetoed) {
  const all = list(remarks);
  const rest = all.length > MAX_REMARKS ? [`and ${all.length - MAX_REMARKS} more`] : [];
  return h(
    "div.critic",
    { "data-key": name },
    toolbar(
      h("strong", {}, name),
      hasVetoed && badge("veto", "bad"),
      h("span.end", {}, meter(score)),
      isNumber(weight) && muted(`weight ${weight.toFixed(2)}`),
    ),
    all.length > 0 && listOf("ul", [...all.slice(0, MAX_REMARKS), ...rest], text),
  );
}

/** @type {(trust: unknown) => HTMLElement} */
export function trustBreakdown(trust) {
  const { passes, mean, vetoes, explanation, critics } = record(trust);
  const vetoers = list(vetoes).map(text);
  return h(
    "div.trust",
    {},
    toolbar(
      h("span.lead", {}, meter(trustScore(trust))),
      typeof passes === "boolean" && badge(passes ? "passes" : "fails", passes ? "good" : "bad"),
      vetoers.length > 0 && h("span.failure", {}, `vetoed by ${vetoers.join(" and ")}`),
      vetoers.length > 0 && isNumber(mean) && muted(`${decimal(mean)} before the veto`),
    ),
    entries(critics).map(([name, critique]) => critic(name, record(critique), vetoers.includes(name))),
    explanation != null && h("p.sum", {}, text(explanation)),
  );
}
