// Places a graph in columns, so that records flow from left to right.

/** @typedef {{from: string, to: string}} Edge */

/**
 * @param {string[]} nodes
 * @param {Edge[]} edges
 * @returns {Map<string, {column: number, row: number}>}
 */
export function place(nodes, edges) {
  /** @type {Map<string, string[]>} */
  const parents = new Map(nodes.map((node) => [node, []]));
  for (const { from, to } of edges) parents.get(to)?.push(from);
  const columns = depths(parents);
  // A source that nothing writes stands just before its first reader, so its edge crosses no node.
  for (const [node, above] of parents) {
    const readers = edges.filter(({ from }) => from === node).map(({ to }) => columns.get(to) ?? 0);
    if (above.length === 0 && readers.length > 0) columns.set(node, Math.min(...readers) - 1);
  }

  /** @type {Map<string, {column: number, row: number}>} */
  const places = new Map();
  /** @type {number[]} */
  const freeRows = [];
  /** @type {(node: string, wanted: number) => void} */
  const settle = (node, wanted) => {
    if (places.has(node)) return;
    const column = columns.get(node) ?? 0;
    const row = Math.max(wanted, freeRows[column] ?? 0);
    freeRows[column] = row + 1;
    places.set(node, { column, row });
    // Depth first, so that a chain stays on one row.
    for (const { from, to } of edges) if (from === node) settle(to, row);
    for (const parent of parents.get(node) ?? []) if (parents.get(parent)?.length === 0) settle(parent, row);
  };
  const readers = (/** @type {string} */ node) => edges.filter(({ from }) => from === node).length;
  const order = nodes.toSorted((a, b) => (columns.get(a) ?? 0) - (columns.get(b) ?? 0) || readers(b) - readers(a));
  for (const node of order) settle(node, 0);
  return places;
}

/**
 * The length of the longest path to each node. `INSERT INTO` can close a cycle, which is cut.
 * @param {Map<string, string[]>} parents
 */
function depths(parents) {
  /** @type {Map<string, number>} */
  const found = new Map();
  /** @type {(node: string) => number} */
  const depth = (node) => {
    if (!found.has(node)) {
      found.set(node, -1);
      found.set(node, Math.max(-1, ...(parents.get(node) ?? []).map(depth)) + 1);
    }
    return found.get(node) ?? 0;
  };
  for (const node of parents.keys()) depth(node);
  return found;
}
