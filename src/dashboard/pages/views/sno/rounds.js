// The attempts at a synthesis, and the findings that each was sent back with.

import { h } from "../../dom.js";
import { list, record, text } from "../../values.js";
import { badge, meter, muted } from "../../widgets.js";
import { trustScore } from "./trust.js";

/** @typedef {import("../sno.js").Version} Version */

/** @type {(findings: unknown) => HTMLElement} */
export const findingList = (findings) =>
  h(
    "ul.objections",
    {},
    list(findings).map((finding) =>
      h("li", {}, badge(record(finding).source, "warn"), " ", text(record(finding).message ?? finding)),
    ),
  );

/** @type {(attempts: Version[], shown: Version) => HTMLElement} */
export const rounds = (attempts, shown) =>
  h(
    "ol.rounds",
    {},
    attempts.map((attempt, place) => {
      const { hypothesis, trust, findings, truncated } = attempt.fields;
      const [isRefused, next] = [list(findings).length > 0, attempts[place + 1]];
      return h(
        "li",
        {},
        h(
          "div.toolbar",
          {},
          h("a", { href: attempt.href, "aria-current": attempt === shown && "true" }, attempt.title),
          Array.isArray(findings) && badge(isRefused ? "refused" : "accepted", isRefused ? "bad" : "good"),
          truncated === true && badge("cut off", "warn"),
          h("span.end", {}, muted("trust "), meter(trustScore(trust))),
        ),
        h("p", {}, hypothesis == null ? muted("It has no hypothesis.") : text(hypothesis)),
        isRefused && [h("h3", {}, next ? `To fix in ${next.title}` : "Not fixed"), findingList(findings)],
      );
    }),
  );
