// The live DAG. It is laid out again only when its shape changes; otherwise only the nodes that changed are touched.

import { fill, h, redraw, svg } from "./dom.js";
import { NODE, edge, layout } from "./layout.js";
import { count, number } from "./words.js";

const LARGE = 16; // from here on, a search box and a map of every node
const MOST_EDGES = 3000; // past this they hide each other, so only the chosen node's are drawn

export function graph(onChoose) {
  const [edges, chosenEdges] = [svg("path.edges"), svg("path.edges.chosen")];
  const wires = svg("svg", { "aria-hidden": "true" }, edges, chosenEdges);
  const canvas = h(".canvas");
  const viewport = h(".viewport", canvas);
  const label = "Find a node by name or state";
  const search = h("input", { type: "search", placeholder: label, "aria-label": label, oninput: find, onkeydown });
  const [matched, map] = [h("small"), h(".map", { "aria-hidden": "true" })];
  const tools = h(".tools", { hidden: true }, h(".line", search, matched), map);
  const drawn = new Map();
  let [nodes, places, shape, chosen] = [[], new Map(), "", ""];

  function rebuild() {
    const laid = layout(nodes);
    places = laid.places;
    drawn.clear();
    for (const { id, name } of nodes.filter((node) => places.has(node.id))) {
      const { x, y } = places.get(id);
      const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
      const box = h("button.node", { style, title: name, onclick: () => onChoose(id) });
      drawn.set(id, { box, cell: h("i", { title: name, onclick: () => onChoose(id) }) });
    }
    Object.assign(canvas.style, { width: `${laid.width}px`, height: `${laid.height}px` });
    const all = curves(() => true);
    edges.setAttribute("d", all.length > MOST_EDGES ? "" : all.join(""));
    fill(
      canvas,
      wires,
      [...drawn.values()].map((each) => each.box),
    );
    fill(
      map,
      [...drawn.values()].map((each) => each.cell),
    );
    tools.hidden = !canvas.classList.toggle("large", nodes.length >= LARGE);
    mark();
  }

  function curves(wanted) {
    return nodes.flatMap(({ id, deps }) =>
      deps
        .filter((dep) => places.has(dep) && places.has(id) && wanted(dep, id))
        .map((dep) => edge(places.get(dep), places.get(id))),
    );
  }

  function mark() {
    for (const [id, { box, cell }] of drawn) {
      box.setAttribute("aria-pressed", id === chosen);
      cell.classList.toggle("chosen", id === chosen);
    }
    chosenEdges.setAttribute("d", curves((from, to) => from === chosen || to === chosen).join(""));
  }

  function filter() {
    const query = search.value.trim().toLowerCase();
    const found = nodes.filter(({ id, name, state }) => `${name} ${state} ${id}`.toLowerCase().includes(query));
    const ids = new Set(found.map((node) => node.id));
    for (const [id, { box, cell }] of drawn)
      [box, cell].forEach((each) => each.classList.toggle("faded", !ids.has(id)));
    fill(matched, query ? `${number(found.length)} found; Enter for the next` : count(nodes.length, "node"));
    return found;
  }

  function find() {
    const [first] = filter();
    if (first && search.value) reveal(first.id);
  }

  function onkeydown(event) {
    const found = event.key === "Enter" ? filter() : [];
    if (found.length) onChoose(found[(found.findIndex((node) => node.id === chosen) + 1) % found.length].id);
  }

  function reveal(id) {
    const [box, frame] = [drawn.get(id).box, viewport].map((each) => each.getBoundingClientRect());
    if (box.left < frame.left || box.right > frame.right)
      viewport.scrollLeft += box.left - frame.left - (frame.width - box.width) / 2;
    if (box.top < frame.top || box.bottom > frame.bottom)
      viewport.scrollTop += box.top - frame.top - (frame.height - box.height) / 2;
  }

  function update(latest, choice) {
    nodes = latest;
    const newShape = JSON.stringify(nodes.map((node) => [node.id, node.deps]));
    if (newShape !== shape) rebuild();
    shape = newShape;
    for (const { id, name, state, attempts } of nodes.filter((node) => drawn.has(node.id))) {
      const { box, cell } = drawn.get(id);
      redraw(box, [name, state, attempts], () => {
        box.dataset.state = cell.dataset.state = state;
        return [h("span.dot"), h("strong", name), h("small", state, attempts && ` · ${count(attempts, "attempt")}`)];
      });
    }
    if (!tools.hidden) filter();
    if (choice !== chosen && drawn.has(choice)) {
      chosen = choice;
      mark();
      reveal(choice);
    }
  }

  viewport.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") viewport.scrollBy(-event.movementX, -event.movementY);
  });
  return { element: h(".card.graph", tools, viewport), update };
}
