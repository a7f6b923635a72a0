// Elements are built only here, and every string becomes a text node. The CSP refuses innerHTML.

const TERMINAL_ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const REORDERING_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;

/** A mark that reorders text is spelled out, so that a diff reads as it runs. */
function visible(text) {
  const spelled = (mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`;
  return text.replace(TERMINAL_ESCAPES, "").replace(REORDERING_MARKS, spelled);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) fragment.append(child);
    else if (child) fragment.append(visible(String(child)));
  }
  element.replaceChildren(fragment);
  return element;
}

function build(element, classes, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  return fill(element, children);
}

/** h("a.button", {href}, "text", child). Children that are false, null, 0 or empty are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

const drawnFrom = new WeakMap();

/** Redraws only when the data has changed, so that typing, focus, selection and scrolling survive a poll. */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  const controls = () => [...element.querySelectorAll("a, [role=tab], [aria-pressed]")];
  const focused = controls().indexOf(document.activeElement);
  fill(element, draw(data));
  controls()[focused]?.focus({ preventScroll: true });
}

export const badge = (state, text = state.replace("_", " ")) => h("span.badge", { "data-state": state }, text);
export const empty = (text) => h("p.empty", text);
export const problem = (error) => h(".callout.bad", { role: "alert" }, h("strong", error.message), h("p", error.hint));

/** A list of [label, value], without the empty ones. */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

export function tabs(names, chosen, choose, counts = {}) {
  const tab = (name) =>
    h(
      "button",
      { role: "tab", "aria-selected": String(name === chosen), onclick: () => choose(name) },
      name,
      counts[name] && h("span.count", counts[name]),
    );
  return h(".tabs", { role: "tablist" }, names.map(tab));
}

let toastTimer;

export function toast(text, bad = false) {
  const element = fill(document.getElementById("toast"), text);
  element.classList.toggle("bad", bad);
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), bad ? 9000 : 3000);
}
