// Boxes of text and the arrows between them, as SVG.

import { h, svg } from "../dom.js";
import { layOut } from "./layout.js";
import { FONTS, shortened, widthOf, wrapped } from "./text-layout.js";

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {string} title
 * @property {string} body
 * @property {string[]} remarks Small lines under the body.
 * @property {string[]} [marks] Words beside the title, which are also its classes. Never from data.
 * @property {string} [href]
 * @property {boolean} [isCurrent]
 * @property {number} [minLayer]
 */
/**
 * @typedef {object} Arrow
 * @property {string} from
 * @property {string} to
 * @property {string} description
 * @property {string} [label]
 * @property {string} [kind] It sets the line and the head.
 * @property {boolean} [isMarked]
 */
/** @typedef {{ boxWidth: number, maxLines: number }} BoxSize */

const PADDING = 10;
const LINE = 17;
const SMALL_LINE = 15;
/** Of a box. It has room for a loop of each kind. */
const MIN_HEIGHT = 76;
const LABEL_HEIGHT = 18;
/** A diagram of up to so many boxes across shrinks to fit. A wider one scrolls, and stays legible. */
const FITTING_BOXES = 5;

/** Each points up, with its tip at the origin. */
const HEADS = new Map([
  ["supports", "M0,0 l5,9 h-10 z"],
  ["refutes", "M0,3 l5,8 h-10 z M-7,2 h14"],
  ["contrasts", "M-5,8 L0,1 L5,8"],
  ["plain", "M0,0 l4,7 h-8 z"],
]);

/** @type {(box: Box, boxSize: BoxSize) => { height: number, content: unknown }} */
function boxContent({ title, body, remarks, marks = [] }, { boxWidth, maxLines }) {
  const room = boxWidth - 2 * PADDING;
  const [lines, tags] = [wrapped(body, room, maxLines), marks.join(", ")];
  const titleLine = PADDING + 11;
  const lastLine = titleLine + 2 + lines.length * LINE;
  const titleRoom = room - (tags ? widthOf(tags, FONTS.title) + PADDING : 0);
  /** @type {(name: string, y: number, words: string) => SVGElement} */
  const line = (name, y, words) => svg(`text.${name}`, { x: PADDING, y }, words);
  return {
    height: Math.max(MIN_HEIGHT, lastLine + 2 + remarks.length * SMALL_LINE + PADDING),
    content: [
      line("title", titleLine, shortened(title, titleRoom, FONTS.title)),
      tags && svg("text.tags", { x: boxWidth - PADDING, y: titleLine }, tags),
      lines.map((words, place) => line("body", titleLine + 2 + (place + 1) * LINE, words)),
      remarks.map((words, place) =>
        line("small", lastLine + 2 + (place + 1) * SMALL_LINE, shortened(words, room, FONTS.small)),
      ),
    ],
  };
}

/** @type {(arrow: Pick<Arrow, "kind" | "isMarked">, route: Omit<import("./layout.js").Route, "label">) => unknown} */
const stroke = ({ kind = "plain", isMarked }, { path, tip }) => [
  isMarked && svg("path.halo", { d: path }),
  svg("path.shaft", { d: path }),
  svg("path.head", { d: HEADS.get(kind), transform: `translate(${tip.x} ${tip.y}) rotate(${tip.angle})` }),
];

/** @type {(arrow: Pick<Arrow, "kind" | "isMarked">) => string} */
const classesOf = ({ kind = "plain", isMarked }) => `${HEADS.has(kind) ? kind : "plain"}${isMarked ? ".marked" : ""}`;

/**
 * A short arrow, for a legend.
 * @type {(arrow: Pick<Arrow, "kind" | "isMarked">) => SVGElement}
 */
export const sampleArrow = (arrow) =>
  svg(
    `svg.sample.${classesOf(arrow)}`,
    { width: 38, height: 16, "aria-hidden": "true" },
    stroke(arrow, { path: "M2,8 H36", tip: { x: 37, y: 8, angle: 90 } }),
  );

/**
 * @param {string} name
 * @param {Box[]} boxes At least one. The first is on top.
 * @param {Arrow[]} arrows Between those boxes.
 * @param {BoxSize} boxSize
 * @returns {HTMLElement}
 */
export function diagram(name, boxes, arrows, boxSize) {
  const nodes = boxes.map((box) => ({ ...box, ...boxContent(box, boxSize), width: boxSize.boxWidth }));
  const edges = arrows.map((arrow) => ({
    ...arrow,
    width: arrow.label ? Math.ceil(widthOf(arrow.label, FONTS.small)) + 14 : 0,
    height: arrow.label ? LABEL_HEIGHT : 0,
  }));
  const { width, height, corners, routes } = layOut(nodes, edges);
  const drawnArrows = edges.map((edge, place) => {
    const { x, y } = routes[place].label;
    const { width, height } = edge;
    return svg(
      `g.arrow.${classesOf(edge)}`,
      { role: "img", "aria-label": edge.description },
      svg("title", {}, edge.description),
      stroke(edge, routes[place]),
      edge.label && [
        svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: height / 2 }),
        svg("text.small", { x, y: y + 4 }, edge.label),
      ],
    );
  });
  const drawnBoxes = nodes.map((node, place) =>
    svg(
      [node.href ? "a" : "g", "box", ...(node.marks ?? [])].join("."),
      {
        "data-key": node.id,
        transform: `translate(${corners[place].x} ${corners[place].y})`,
        href: node.href,
        role: !node.href && "img",
        "aria-label": [node.title, ...(node.marks ?? []), node.body, ...node.remarks].join("; "),
        "aria-current": node.isCurrent && "true",
      },
      svg("title", {}, `${node.title}: ${node.body}`),
      svg("rect", { width: node.width, height: node.height, rx: 7 }),
      node.content,
    ),
  );
  const fits = width <= FITTING_BOXES * boxSize.boxWidth;
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const drawing = svg(`svg.drawing${fits ? ".fits" : ""}`, size, drawnArrows, drawnBoxes);
  return h("div.diagram", { role: "group", "aria-label": name, tabindex: 0 }, drawing);
}
