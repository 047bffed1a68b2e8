// The attempts at a synthesis, and the findings that each was sent back with.

import { h } from "../../dom.js";
import { list, record, text } from "../../values.js";
import { badge, listOf, meter, muted, toolbar } from "../../widgets.js";
import { trustScore } from "./trust.js";

/** @typedef {import("../sno.js").Version} Version */

/** @type {(findings: unknown) => HTMLElement} */
export const findingList = (findings) =>
  listOf("ul.objections", list(findings), (finding) => {
    const { source, message } = record(finding);
    return [badge(source, "warn"), " ", text(message ?? finding)];
  });

/** @type {(attempts: Version[], shown: Version) => HTMLElement} */
export const rounds = (attempts, shown) =>
  listOf("ol.rounds", attempts, (attempt) => {
    const { hypothesis, trust, findings, truncated } = attempt.fields;
    const [isRefused, next] = [list(findings).length > 0, attempts[attempts.indexOf(attempt) + 1]];
    return [
      toolbar(
        h("a", { href: attempt.href, "aria-current": attempt === shown && "true" }, attempt.title),
        Array.isArray(findings) && badge(isRefused ? "refused" : "accepted", isRefused ? "bad" : "good"),
        truncated === true && badge("cut off", "warn"),
        h("span.end", {}, muted("trust "), meter(trustScore(trust))),
      ),
      h("p", {}, hypothesis == null ? muted("It has no hypothesis.") : text(hypothesis)),
      isRefused && [h("h3", {}, next ? `To fix in ${next.title}` : "Not fixed"), findingList(findings)],
    ];
  });
