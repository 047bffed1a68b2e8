// One cocoon: the question, the answer, each perspective, and the checks.

import { getForWorkspace } from "../api.js";
import { disclosure, h } from "../dom.js";
import { plain, time } from "../format.js";
import { link } from "../router.js";
import { table } from "../table.js";
import { entries, list, record, records, text, valueAt } from "../values.js";
import {
  badge,
  card,
  code,
  facts,
  heading,
  listOf,
  measured,
  meter,
  muted,
  note,
  notice,
  paddedCard,
  part,
  prose,
  rawJson,
  stack,
  tiles,
  toolbar,
  tree,
  unevenColumns,
} from "../widgets.js";
import { fieldsOf, isQuarantined, sealOf } from "./cocoons.js";

/** @typedef {import("../values.js").Fields} Fields */

/** @type {import("../main.js").View} */
export async function cocoon({ listing, query, refresh }) {
  const [store, name] = [query.get("store") ?? "", query.get("name") ?? ""];
  const { record: stored } = await getForWorkspace(listing, "/api/cocoon", { store, name });
  const seal = await sealOf(store, listing.tag, refresh);
  const fields = fieldsOf(stored);
  const problems = records(seal?.problems);
  return h(
    "div.stack",
    { "data-key": name },
    heading(
      [h("a", { href: link(["cocoons"], { store }) }, "Cocoons"), muted(" / "), name.split("/").at(-1)],
      isQuarantined(name) && badge("quarantined"),
      seal && (seal.error || problems.length ? badge("the store's seal is broken", "bad") : badge("sealed", "good")),
      muted(time(fields.timestamp)),
    ),
    problems.filter(({ path }) => path === name).map(({ message }) => notice("bad", code(name), " ", text(message))),
    list(fields.failures).length > 0 && notice("warn", h("strong", {}, "Parts of this turn failed."), failures(fields)),
    tiles([
      ["Integrity", measured(fields.cocoon_integrity_score), text(fields.cocoon_integrity)],
      ["Ethics (eta)", measured(fields.eta_score)],
      ["Tension (epsilon)", measured(fields.epsilon_value)],
      ["Coherence (gamma)", measured(fields.gamma_coherence)],
      ["Synthesis (psi_r)", measured(fields.psi_r)],
    ]),
    unevenColumns(stack(exchange(fields)), stack(checks(fields))),
    paddedCard("Record", null, rawJson(stored)),
  );
}

/**
 * As with `audit inspect`, an answer that the guardian did not pass is shown only to one who asks, and so is all that may quote it.
 * @type {(fields: Fields) => boolean}
 */
function isWithheld(fields) {
  const status = text(fields.guardian_safety_status);
  const [answer, shown] = [record(fields.answer).text, fields.user_response_text ?? fields.response];
  if (status === "block" || (answer != null && answer !== shown)) return true;
  return !["pass", "flag"].includes(status) && fields.format != null && answer !== shown;
}

/** @type {(fields: Fields) => unknown} */
const failures = (fields) =>
  isWithheld(fields) ? disclosure("Show the errors", () => tree(fields.failures)) : tree(fields.failures);

/** @type {(fields: Fields) => unknown} */
function guardian(fields) {
  const notes = () => list(fields.safety_notes).map((each) => h("div.muted", {}, text(each)));
  return [
    fields.guardian_safety_status == null ? badge("unchecked", "bad") : badge(fields.guardian_safety_status),
    isWithheld(fields) && notes().length > 0 ? disclosure("Show its notes", notes) : notes(),
  ];
}

/** @type {(fields: Fields) => unknown} */
function exchange(fields) {
  const answer = record(fields.answer);
  const voices = records(fields.perspectives).map(({ name, model, cut_off: isCutOff, text: words }) => {
    const about = toolbar(h("strong", {}, text(name)), muted(text(model)), isCutOff && badge("cut off", "warn"));
    return h("div.finding", {}, about, prose(words));
  });
  const synthesis = ["convergences", "divergences", "tradeoffs"].map((kind) => {
    const points = list(fields[`synthesis_${kind}`]);
    return points.length > 0 && part(kind, listOf("ul", points, text));
  });
  const isHidden = isWithheld(fields);
  const perspectives = isHidden ? note("They are withheld with the answer.") : h("div.padded", {}, voices, synthesis);
  return [
    paddedCard(
      "Question and answer",
      muted(answer.by != null && `by ${text(answer.by)}`),
      h("p.lead", {}, text(fields.query)),
      prose(fields.user_response_text ?? fields.response),
      isHidden && disclosure("Show what was withheld", () => [prose(answer.text), voices, synthesis]),
    ),
    voices.length > 0 && card("Perspectives", null, perspectives),
  ];
}

/** @type {(fields: Fields) => unknown} */
function checks(fields) {
  /** @type {(title: string, scores: unknown, reasons?: unknown) => unknown} */
  const scored = (title, scores, reasons) => {
    const reasonFor = (/** @type {string} */ name) => reasons && h("div.muted", {}, text(valueAt(reasons, name)));
    const meters = facts(entries(scores).map(([name, score]) => [name, [meter(score), reasonFor(name)]]));
    return entries(scores).length > 0 && part(title, meters);
  };
  /** @type {import("../table.js").Column<[string, unknown]>[]} */
  const factorColumns = [
    { title: "Factor", cell: ([name]) => name },
    { title: "Weight", kind: "number", cell: ([, factor]) => plain(record(factor).weight) },
    { title: "Score", kind: "number", cell: ([, factor]) => measured(record(factor).score) },
    { title: "Remark", kind: "wrap", cell: ([, factor]) => muted(text(record(factor).remark)) },
  ];
  return [
    paddedCard(
      "Checks",
      null,
      facts([
        ["Guardian", guardian(fields)],
        ["Nexus risk", text(fields.nexus_risk_level)],
        ["Echo risk", text(fields.echo_risk)],
        ["Perspective collapse", text(fields.perspective_collapse_detected)],
        ["Complexity", text(fields.complexity)],
        ["Execution path", text(fields.execution_path)],
        ["Route", list(fields.route_notes).map(text).join("; ")],
        ["Judge", text(fields.judge)],
      ]),
      scored(
        "Ethical frameworks",
        fields.aegis_framework_scores,
        !isWithheld(fields) && fields.aegis_framework_reasons,
      ),
      scored("Intents", fields.intent_vector),
      scored("Similarity to the question", fields.echo_similarities),
    ),
    entries(fields.integrity_factors).length > 0 &&
      card("Integrity", null, table(factorColumns, entries(fields.integrity_factors))),
  ];
}
