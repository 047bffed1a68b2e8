// Where the boxes and arrows of a layered diagram lie. Rows of boxes alternate with rows of labels, and an arrow has a
// slot of its own in each row that it crosses. So it passes behind no box, and arrows between the same two stay apart.

import { layersOf } from "./layers.js";

/** @typedef {import("./layers.js").Node & { width: number, height: number }} Node */
/** @typedef {import("./layers.js").Edge & { width: number, height: number }} Edge The size is that of its label. */
/** @typedef {{ x: number, y: number }} Point */
/**
 * @typedef {object} Route
 * @property {string} path
 * @property {Point} label Its middle.
 * @property {Point & { angle: number }} tip The angle is in degrees, clockwise from pointing up.
 */
/**
 * @typedef {object} Slot
 * @property {number} row
 * @property {number} x Of its middle.
 * @property {number} width
 * @property {number} height
 * @property {number} spare Room on its right, for loops.
 * @property {Slot[]} above
 * @property {Slot[]} below
 */

const MARGIN = 8;
const SLOT_GAP = 14;
const ROW_GAP = 30;
/** An arrow runs straight for so long where it meets a box, to make room for its head. */
const STEM = 10;
/** A diagram may spread so far. Only a row that needs more makes it wider. */
const MIN_ROOM = 760;
const SWEEPS = 4;
const LOOP = { reach: 30, height: 16, pitch: 24 };

/** @type {(values: number[]) => number} */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** @type {(row: Slot[]) => number} */
const breadth = (row) => row.reduce((sum, { width, spare }) => sum + width + spare + SLOT_GAP, 0);

/**
 * Puts the slots of a row, in their order, as near to their `x` as they can be without overlap, from 0 to `room`.
 * @type {(row: Slot[], room: number) => void}
 */
function separate(row, room) {
  /** @type {{ slot: Slot, offset: number }[][]} */
  const runs = [];
  /** @type {(run: { slot: Slot, offset: number }[]) => number} */
  const shift = (run) => mean(run.map(({ slot, offset }) => slot.x - offset));
  let edge = 0;
  for (const slot of row) {
    let run = [{ slot, offset: edge + slot.width / 2 }];
    edge += slot.width + slot.spare + SLOT_GAP;
    while (runs.length && shift(runs[runs.length - 1]) > shift(run)) run = [...(runs.pop() ?? []), ...run];
    runs.push(run);
  }
  for (const run of runs) {
    const start = Math.max(0, Math.min(shift(run), room - edge));
    for (const { slot, offset } of run) slot.x = start + offset;
  }
}

/**
 * Moves each slot towards those that it is joined to on one side, which also undoes most crossings.
 * @type {(rows: Slot[][], side: "above" | "below", room: number) => void}
 */
function sweep(rows, side, room) {
  for (const row of side === "above" ? rows : rows.toReversed()) {
    for (const slot of row) if (slot[side].length) slot.x = mean(slot[side].map(({ x }) => x));
    // A box with no arrow goes to the end, where it parts no others.
    const joined = row.filter(({ above, below }) => above.length + below.length > 0);
    const end = Math.max(...joined.map(({ x, width, spare }) => x + width / 2 + spare + SLOT_GAP));
    for (const slot of joined.length ? row : []) if (!joined.includes(slot)) slot.x = end + slot.width / 2;
    row.sort((a, b) => a.x - b.x);
    separate(row, room);
  }
}

/**
 * Where the arrow that goes on to `next` meets a box.
 * @type {(box: Slot, side: "above" | "below", next: Slot) => number}
 */
function port(box, side, next) {
  const order = box[side].toSorted((a, b) => a.x - b.x);
  return box.x + box.width * ((order.indexOf(next) + 1) / (order.length + 1) - 0.5);
}

/** @type {(chain: Slot[], pointsUp: boolean, tops: number[]) => Route} */
function routeThrough(chain, pointsUp, tops) {
  const [upper, lower, label] = [chain[0], chain[chain.length - 1], chain[chain.length - 2]];
  const xs = [port(upper, "below", chain[1]), ...chain.slice(1, -1).map(({ x }) => x), port(lower, "above", label)];
  const start = { x: xs[0], y: tops[upper.row] + STEM + upper.height };
  const bends = chain.slice(1).map(({ row }, step) => {
    const [top, middle] = [tops[row], tops[row] - ROW_GAP / 2];
    return `V${top - ROW_GAP} C${xs[step]},${middle} ${xs[step + 1]},${middle} ${xs[step + 1]},${top}`;
  });
  return {
    path: `M${start.x},${start.y} ${bends.join(" ")} v${STEM}`,
    label: { x: label.x, y: tops[label.row] + label.height / 2 },
    tip: pointsUp ? { ...start, angle: 0 } : { x: xs[xs.length - 1], y: tops[lower.row] + STEM, angle: 180 },
  };
}

/** @type {(box: Slot, top: number, place: number, labelWidth: number) => Route} */
function loopBeside(box, top, place, labelWidth) {
  const [x, y] = [box.x + box.width / 2, top + MARGIN + place * LOOP.pitch];
  const radius = LOOP.height / 2;
  return {
    path: `M${x},${y} h${LOOP.reach - radius} a${radius},${radius} 0 0 1 0,${LOOP.height} H${x}`,
    label: { x: x + LOOP.reach + 4 + labelWidth / 2, y: y + radius },
    tip: { x, y: y + LOOP.height, angle: 270 },
  };
}

/**
 * @param {Node[]} nodes The first is on top.
 * @param {Edge[]} edges Between those nodes.
 * @returns {{ width: number, height: number, corners: Point[], routes: Route[] }} In the order given.
 */
export function layOut(nodes, edges) {
  const layers = layersOf(nodes, edges);
  /** @type {Slot[][]} */
  const rows = Array.from({ length: 2 * Math.max(...layers.values()) + 1 }, () => []);
  /** @type {(row: number, size: { width: number, height: number }, spare?: number) => Slot} */
  const addSlot = (row, { width, height }, spare = 0) => {
    const slot = { row, x: 0, width, height, spare, above: [], below: [] };
    rows[row].push(slot);
    return slot;
  };
  /** @type {(id: string) => Edge[]} */
  const loopsOf = (id) => edges.filter(({ from, to }) => from === id && to === id);
  const boxes = nodes.map((node) => {
    const spare = Math.max(0, ...loopsOf(node.id).map(({ width }) => LOOP.reach + 4 + width));
    return addSlot(2 * (layers.get(node.id) ?? 0), node, spare);
  });
  /** @type {(id: string) => Slot} */
  const boxOf = (id) => boxes[nodes.findIndex((node) => node.id === id)];
  const chains = edges.map((edge) => {
    const [upper, lower] = [boxOf(edge.from), boxOf(edge.to)].sort((a, b) => a.row - b.row);
    const chain = [upper];
    for (let row = upper.row + 1; row <= lower.row; row++) {
      const next = row === lower.row ? lower : addSlot(row, row === lower.row - 1 ? edge : { width: 0, height: 0 });
      chain[chain.length - 1].below.push(next);
      next.above.push(chain[chain.length - 1]);
      chain.push(next);
    }
    return chain;
  });

  const room = Math.max(MIN_ROOM, ...rows.map(breadth));
  const slots = rows.flat();
  for (const slot of slots) slot.x = room / 2;
  for (let turn = 0; turn < SWEEPS; turn++) {
    sweep(rows, "above", room);
    sweep(rows, "below", room);
  }
  const left = Math.min(...slots.map(({ x, width }) => x - width / 2));
  for (const slot of slots) slot.x += MARGIN - left;
  const tops = [MARGIN];
  for (const row of rows) {
    const heights = row.map((slot) => slot.height + (boxes.includes(slot) ? 2 * STEM : 0));
    tops.push(tops[tops.length - 1] + Math.max(0, ...heights) + ROW_GAP);
  }

  return {
    width: Math.ceil(Math.max(...slots.map(({ x, width, spare }) => x + width / 2 + spare))) + MARGIN,
    height: tops[rows.length] - ROW_GAP,
    corners: boxes.map(({ x, width, row }) => ({ x: x - width / 2, y: tops[row] + STEM })),
    routes: edges.map((edge, place) => {
      const [chain, target] = [chains[place], boxOf(edge.to)];
      if (edge.from !== edge.to) return routeThrough(chain, chain[0] === target, tops);
      return loopBeside(target, tops[target.row] + STEM, loopsOf(edge.to).indexOf(edge), edge.width);
    }),
  };
}
