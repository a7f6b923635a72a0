// Where each node of a DAG goes: columns by depth, left to right. The cost is n log n, and nothing recurses.

export const NODE = { width: 176, height: 52 };
const GAP = { x: 44, y: 14 };
const MARGIN = 20;
const LEAST_ROWS = 8;

function layers(nodes) {
  const waiting = new Map(nodes.map((node) => [node.id, 0]));
  const dependants = new Map(nodes.map((node) => [node.id, []]));
  for (const node of nodes) {
    for (const dep of node.deps.filter((id) => waiting.has(id))) {
      dependants.get(dep).push(node);
      waiting.set(node.id, waiting.get(node.id) + 1);
    }
  }
  const found = [];
  for (let layer = nodes.filter((node) => !waiting.get(node.id)); layer.length;) {
    found.push(layer);
    layer = layer
      .flatMap((node) => dependants.get(node.id))
      .filter((next) => {
        waiting.set(next.id, waiting.get(next.id) - 1);
        return !waiting.get(next.id);
      });
  }
  return found;
}

/** The top left corner of each node by id, and the size of the whole. A very tall layer is folded into columns. */
export function layout(nodes) {
  const all = layers(nodes);
  const tallest = all.reduce((most, layer) => Math.max(most, layer.length), 0);
  const rows = Math.min(tallest, Math.max(LEAST_ROWS, Math.ceil(1.6 * Math.sqrt(nodes.length))));
  const places = new Map();
  let column = 0;
  for (const layer of all) {
    // Beside what it depends on, so that few edges cross.
    const level = (node) =>
      node.deps.reduce((sum, dep) => sum + (places.get(dep)?.y ?? 0), 0) / (node.deps.length || 1);
    const sorted = layer.map((node) => [level(node), node]).sort(([one], [other]) => one - other);
    // A small plan is centred. In a tall one that would put a lone root out of sight.
    const first = rows <= LEAST_ROWS ? Math.max(0, rows - layer.length) / 2 : 0;
    sorted.forEach(([, node], at) =>
      places.set(node.id, {
        x: MARGIN + (column + Math.floor(at / rows)) * (NODE.width + GAP.x),
        y: MARGIN + (first + (at % rows)) * (NODE.height + GAP.y),
      }),
    );
    column += Math.ceil(layer.length / rows);
  }
  const width = 2 * MARGIN + column * (NODE.width + GAP.x) - GAP.x;
  return { places, width, height: 2 * MARGIN + rows * (NODE.height + GAP.y) - GAP.y };
}

export function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  const bend = Math.min((x2 - x1) / 2, 60);
  return `M${x1},${y1}C${x1 + bend},${y1} ${x2 - bend},${y2} ${x2},${y2}`;
}
