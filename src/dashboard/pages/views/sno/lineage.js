// A synthesis and its ancestors as a tree, with the newest generation on top.

import { diagram } from "../../diagram/drawing.js";
import { count, counted, decimal } from "../../format.js";
import { distinct, isNumber, list, record, text } from "../../values.js";
import { muted } from "../../widgets.js";
import { trustScore } from "./trust.js";

/** @typedef {import("../sno.js").Version} Version */

const BOX_SIZE = { boxWidth: 172, maxLines: 4 };
const MAX_DRAWN = 40;
const MAX_PARENTS = 4;

/** @type {(family: Version[], shown: Version) => unknown} */
export function lineage(family, shown) {
  const drawn = family.slice(0, MAX_DRAWN);
  const generations = distinct(drawn.map(({ fields }) => fields.generation).filter(isNumber)).sort((a, b) => b - a);
  const boxes = drawn.map((member) => {
    const { id, generation, hypothesis, trust } = member.fields;
    const score = trustScore(trust);
    return {
      id: member.pointer,
      title: text(id) || member.title,
      body: text(hypothesis),
      remarks: [
        isNumber(generation) && `generation ${generation}`,
        isNumber(score) && `trust ${decimal(score)}${record(trust).passes === false ? ", fails" : ""}`,
      ].filter((remark) => remark !== false),
      href: member.href,
      isCurrent: member === shown,
      minLayer: generations.indexOf(generation),
    };
  });
  const arrows = drawn.flatMap((child) =>
    distinct(list(child.fields.parents).map(text))
      .slice(0, MAX_PARENTS)
      .flatMap((id) => drawn.slice(1).find((other) => other !== child && text(other.fields.id) === id) ?? [])
      .map((parent) => ({
        from: parent.pointer,
        to: child.pointer,
        description: `${text(parent.fields.id)} is a parent of ${text(child.fields.id)}`,
      })),
  );
  return [
    diagram("Ancestors", boxes, arrows, BOX_SIZE),
    drawn.length < family.length &&
      muted(`Drawn: ${count(drawn.length - 1)} of ${counted(family.length - 1, "ancestor")}. The menu has them all.`),
  ];
}
