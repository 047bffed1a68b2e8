// Which layer of a diagram each box lies in.

/** @typedef {{ id: string, minLayer?: number }} Node */
/** @typedef {{ from: string, to: string }} Edge */

const MAX_IN_A_LAYER = 4;

/**
 * Each node before those that point at it, as far as cycles allow, and the first node first.
 * @type {(nodes: Node[], edges: Edge[]) => string[]}
 */
function fromTheTop(nodes, edges) {
  const incoming = Map.groupBy(edges, ({ to }) => to);
  const sources = new Set(edges.map(({ from }) => from));
  const seen = new Set();
  /** @type {(id: string) => string[]} */
  const postorder = (id) => {
    if (seen.has(id)) return [];
    seen.add(id);
    return [...(incoming.get(id) ?? []).toReversed().flatMap(({ from }) => postorder(from)), id];
  };
  const starts = [...nodes.slice(0, 1), ...nodes.filter(({ id }) => !sources.has(id)), ...nodes];
  return starts.flatMap(({ id }) => postorder(id).reverse());
}

/**
 * The first node is alone in layer 0, and no edge joins two nodes of one layer.
 * @type {(nodes: Node[], edges: Edge[]) => Map<string, number>}
 */
export function layersOf(nodes, edges) {
  const least = new Map(nodes.map(({ id, minLayer = 0 }) => [id, minLayer]));
  /** @type {Map<string, number>} */
  const layers = new Map();
  /** @type {number[]} */
  const sizes = [];
  for (const id of fromTheTop(nodes, edges)) {
    const neighbours = edges.flatMap(({ from, to }) => (from === id ? [to] : to === id ? [from] : []));
    const below = neighbours.map((other) => (layers.get(other) ?? -1) + 1);
    let layer = layers.size && Math.max(1, least.get(id) ?? 0, ...below);
    while (sizes[layer] >= MAX_IN_A_LAYER) layer++;
    sizes[layer] = (sizes[layer] ?? 0) + 1;
    layers.set(id, layer);
  }
  return layers;
}
