// One row's SNO: its graph and its trust, and for a synthesis those of its ancestors and its rounds.

import { getForRun } from "../api.js";
import { disclosure, h } from "../dom.js";
import { counted } from "../format.js";
import { link } from "../router.js";
import { list, record, text } from "../values.js";
import { empty, menu, muted, options, paddedCard, stack, toolbar, unevenColumns } from "../widgets.js";
import { argument } from "./sno/argument.js";
import { lineage } from "./sno/lineage.js";
import { rounds } from "./sno/rounds.js";
import { acceptance, snoText } from "./sno/row-details.js";
import { trustBreakdown } from "./sno/trust.js";

/**
 * The row, one of its ancestors or one of its rounds.
 * @typedef {object} Version
 * @property {string} pointer Its place in the row, and its name in the parameter `show`.
 * @property {string} title
 * @property {string} href
 * @property {import("../values.js").Fields} fields
 */

/** A longer text is laid out only on a click. */
const LONG_TEXT = 10_000;

/** @type {import("./run.js").Tab} */
export async function sno({ run, first, query }) {
  const position = query.get("position") ?? "0";
  if (!/^\d+$/.test(position) || Number(position) >= first.total)
    return empty(
      "There is no such row",
      `This run has ${counted(first.total, "row")}, and the first is at position 0.`,
    );
  const { row, graphs } = await getForRun(run, "/api/sno", { position });

  /** @type {(pointer: string, title: string, fields: unknown) => Version} */
  const version = (pointer, title, fields) => {
    const href = link(["run", run.run_id, "sno"], { position, show: pointer });
    return { pointer, title, href, fields: record(fields) };
  };
  const own = version("", `Row ${text(record(row).id ?? record(row).claim_id ?? `at ${position}`)}`, row);
  const ancestors = list(own.fields.lineage).map((entry, place) =>
    version(`/lineage/${place}`, `Ancestor ${text(record(entry).id ?? place + 1)}`, entry),
  );
  const attempts = list(own.fields.rounds).map((entry, place) =>
    version(`/rounds/${place}`, `Round ${place + 1}`, entry),
  );
  const versions = [own, ...attempts, ...ancestors];
  const shown = versions.find(({ pointer }) => pointer === query.get("show")) ?? own;
  const { trust, completion } = shown.fields;
  const graph = graphs[shown.pointer];
  if (!graph && versions.length === 1)
    return empty(
      "This row has no SNO",
      "A structured narrative object (SNO) is read from the row's completion field, which has no text.",
    );

  const choices = options(
    versions.map(({ pointer, title }) => [pointer, title]),
    shown.pointer,
  );
  const graphCard = paddedCard(
    "Argument",
    versions.length > 1 && menu("Show", "show", choices),
    graph ? argument(graph, trust) : muted(`${shown.title} has no SNO.`),
  );
  const trustCard = paddedCard("Trust", versions.length > 1 && muted(shown.title), trustBreakdown(trust));
  const wholeText = () => snoText(completion);
  const textCard =
    graph &&
    paddedCard("Text", null, completion.length > LONG_TEXT ? disclosure("Show the text", wholeText) : wholeText());
  const history = [
    ancestors.length > 0 && paddedCard("Lineage", null, lineage([own, ...ancestors], shown)),
    attempts.length > 0 && paddedCard("Rounds", null, rounds(attempts, shown)),
  ];
  return [
    toolbar(h("h2", {}, own.title), acceptance(own.fields), muted(text(own.fields.gold_claim))),
    versions.length > 1
      ? unevenColumns(stack(graphCard, trustCard, textCard), stack(history))
      : h("div.columns.with-margin", {}, stack(graphCard, textCard), trustCard),
  ];
}
