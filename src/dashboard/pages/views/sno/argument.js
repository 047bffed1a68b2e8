// An SNO's claims and relations as a diagram, with what is wrong with them marked and named.

import { diagram, sampleArrow } from "../../diagram/drawing.js";
import { h } from "../../dom.js";
import { count, counted, decimal } from "../../format.js";
import { distinct, entries, isNumber, record, text, valueAt } from "../../values.js";
import { muted, notice } from "../../widgets.js";

/** @typedef {{ id: string, text: string, document: string | null }} Claim */
/** @typedef {{ from: string, label: string, to: string }} Relation */
/**
 * As the server parsed it.
 * @typedef {object} Graph
 * @property {Claim[]} claims
 * @property {Relation[]} relations
 * @property {{ line: number | null, message: string }[]} errors
 * @property {string[][]} cycles
 * @property {boolean} cycles_truncated
 * @property {string[]} conflicts
 */

const HYPOTHESIS = "c1";
const LABELS = ["supports", "refutes", "contrasts"];
const BOX_SIZE = { boxWidth: 224, maxLines: 9 };
const MAX_CLAIMS = 40;
const MAX_RELATIONS = 80;
const MAX_NAMED = 12;

/**
 * The claims that relations connect to c1, the nearest first.
 * @type {(graph: Graph) => Set<string>}
 */
function connectedToHypothesis({ claims, relations }) {
  const bothWays = relations.flatMap(({ from, to }) => [
    [from, to],
    [to, from],
  ]);
  const neighbours = Map.groupBy(bothWays, ([id]) => id);
  const connected = new Set(claims.filter(({ id }) => id === HYPOTHESIS).map(({ id }) => id));
  for (const id of connected) for (const [, other] of neighbours.get(id) ?? []) connected.add(other);
  return connected;
}

/**
 * The logic critic's, if the SNO was put to one.
 * @type {(graph: Graph, connected: Set<string>, trust: unknown) => string[]}
 */
function orphansOf({ claims }, connected, trust) {
  const judged = valueAt(trust, "critics.logic.orphans");
  if (Array.isArray(judged)) return judged.map(text);
  return connected.size ? claims.map(({ id }) => id).filter((id) => !connected.has(id)) : [];
}

/**
 * One for each distinct relation, those of cycles first.
 * @type {(graph: Graph) => import("../../diagram/drawing.js").Arrow[]}
 */
function arrowsOf({ relations, cycles }) {
  // An id holds no space.
  const steps = new Set(cycles.flatMap((ids) => ids.map((id, place) => `${id} ${ids[(place + 1) % ids.length]}`)));
  const alike = Map.groupBy(relations, ({ from, label, to }) => `${from} ${label} ${to}`);
  const arrows = [...alike].map(([sentence, same]) => {
    const { from, label, to } = same[0];
    const isMarked = label !== "contrasts" && steps.has(`${from} ${to}`);
    const times = same.length > 1 ? ` ×${same.length}` : "";
    return {
      from,
      to,
      kind: label,
      isMarked,
      label: `${label}${times}${isMarked ? " · cycle" : ""}`,
      description: `${sentence}${times}${isMarked ? ", in a cycle" : ""}`,
    };
  });
  return arrows.sort((a, b) => Number(b.isMarked) - Number(a.isMarked));
}

/** @type {(words: string[], separator?: string) => string} */
const named = (words, separator = ", ") =>
  words.slice(0, MAX_NAMED).join(separator) +
  (words.length > MAX_NAMED ? `${separator}and ${count(words.length - MAX_NAMED)} more` : "");

/** @type {(graph: Graph, orphans: string[]) => unknown} */
function faults({ claims, cycles, cycles_truncated: hasMore, conflicts, errors }, orphans) {
  /** @type {(tone: string, title: string, words: string) => HTMLElement} */
  const fault = (tone, title, words) => notice(tone, h("strong", {}, `${title}: `), words);
  const circles = cycles.map((ids) => named([...ids, ids[0]], " → "));
  const problems = errors.map(({ line, message }) => (line == null ? message : `line ${line}: ${message}`));
  const howMany = counted(cycles.length, "cycle");
  return h(
    "div.faults",
    {},
    cycles.length > 0 &&
      fault(
        "warn",
        hasMore ? `More than ${howMany}, of which ${count(cycles.length)} are marked` : howMany,
        named(circles, "; "),
      ),
    conflicts.length > 0 && fault("bad", "Both supported and refuted", named(conflicts)),
    orphans.length > 0 && fault("neutral", `Not connected to ${HYPOTHESIS}`, named(orphans)),
    errors.length > 0 && fault("bad", counted(errors.length, "parse error"), named(problems, "; ")),
    claims.length > 0 && cycles.length + conflicts.length === 0 && muted("No cycle and no conflict."),
  );
}

const legend = () =>
  h(
    "ul.legend",
    { "aria-label": "Legend" },
    LABELS.map((kind) => h("li", {}, sampleArrow({ kind }), kind)),
    h("li", {}, sampleArrow({ isMarked: true }), "in a cycle"),
    h("li", {}, h("span.swatch.conflict"), "conflict: supported and refuted"),
    h("li", {}, h("span.swatch.orphan"), "orphan"),
  );

/** @type {(graph: Graph, trust: unknown) => unknown} */
export function argument(graph, trust) {
  const connected = connectedToHypothesis(graph);
  const orphans = orphansOf(graph, connected, trust);
  if (!graph.claims.length) return [faults(graph, orphans), muted("There is no claim to draw.")];

  // Of a graph that is too large to read, the faults and what is nearest to the hypothesis are drawn.
  const byId = new Map(graph.claims.map((claim) => [claim.id, claim]));
  const wanted = distinct([HYPOTHESIS, ...graph.conflicts, ...graph.cycles.flat(), ...connected, ...byId.keys()]);
  const drawn = new Set(wanted.filter((id) => byId.has(id)).slice(0, MAX_CLAIMS));
  const claims = graph.claims
    .filter(({ id }) => drawn.has(id))
    .sort((a, b) => Number(b.id === HYPOTHESIS) - Number(a.id === HYPOTHESIS));
  const allArrows = arrowsOf(graph);
  const arrows = allArrows.filter(({ from, to }) => drawn.has(from) && drawn.has(to)).slice(0, MAX_RELATIONS);

  const grounding = new Map(entries(record(valueAt(trust, "critics.grounding")).claims));
  const boxes = claims.map(({ id, text: body, document }) => ({
    id,
    title: id === HYPOTHESIS ? `${id} · hypothesis` : id,
    body,
    remarks: [
      document != null && `document ${document}`,
      isNumber(grounding.get(id)) && `grounding ${decimal(grounding.get(id))}`,
    ].filter((remark) => remark !== false),
    marks: [graph.conflicts.includes(id) && "conflict", orphans.includes(id) && "orphan"].filter(
      (mark) => mark !== false,
    ),
  }));
  const isPartial = claims.length < graph.claims.length || arrows.length < allArrows.length;
  return [
    faults(graph, orphans),
    isPartial &&
      notice(
        "info",
        `Drawn: ${count(claims.length)} of ${counted(graph.claims.length, "claim")}, `,
        `and ${count(arrows.length)} of ${counted(allArrows.length, "relation")}. The text below has them all.`,
      ),
    diagram("Claims and relations", boxes, arrows, BOX_SIZE),
    legend(),
  ];
}
