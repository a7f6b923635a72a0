// The Sentinel's signals, with the threshold of each rule, and the processes that it watches.

import { get } from "./api.js";
import { empty, h, redraw } from "./dom.js";
import { plot } from "./plots.js";
import { clock, count, number, sentence } from "./words.js";

const UNITS = { _mb_min: "MB/min", _pages_s: "pages/s", _mb: "MB", _pct: "%", _c: "°C" };

function signalCard({ signal, points, rules }) {
  const suffix = Object.keys(UNITS).find((each) => signal.endsWith(each)) ?? "";
  const name = sentence(signal.slice(0, signal.length - suffix.length).replaceAll("_", " ")).replace("Oom", "OOM");
  const latest = points.at(-1)[1];
  const threshold = (rule) => `${rule.above === null ? "below" : "above"} ${number(rule.above ?? rule.below)}`;
  const said = (rule) => (rule.tripped ? `tripped: ${rule.rung?.replaceAll("_", " ")}` : `trips ${threshold(rule)}`);
  return h(
    ".card.signal",
    { "data-state": rules.some((rule) => rule.tripped) ? "failed" : "running" },
    h(".line", h("h3", name), h("small", rules.map(said).join(", "))),
    h(".figure", latest === null ? "–" : number(latest), h("small", UNITS[suffix])),
    plot(
      points,
      name,
      rules.map((rule) => rule.above ?? rule.below),
    ),
    h(".line", h("small", clock(points[0][0])), h("small", clock(points.at(-1)[0]))),
  );
}

function chip(name, state, note) {
  return h(".card.chip", h("span.dot", { "data-state": state }), h("strong", name), h("small", note));
}

function processes({ children, endpoints }) {
  const child = ([name, { ready, restarts, breaker }]) => {
    const note =
      breaker === "open" ? "held down" : restarts ? count(restarts, "restart") : ready ? "ready" : "starting";
    return chip(name, breaker === "open" ? "failed" : ready ? "done" : "paused", note);
  };
  const endpoint = ([name, { state, used_hours, error }]) =>
    chip(
      name,
      error ? "failed" : state === "up" ? "done" : "queued",
      `${state}, ${number(used_hours)} h used ${error}`,
    );
  return [Object.entries(children).map(child), Object.entries(endpoints).map(endpoint)];
}

export function sentinelView() {
  const [chips, cards] = [h(".chips"), h(".signals")];
  const lead = "Signals of the last half hour, or since quartet web started. A dashed line is a threshold.";
  async function update() {
    const { plots, ...watched } = await get("signals");
    redraw(chips, watched, processes);
    redraw(cards, plots, () =>
      plots.length ? plots.map(signalCard) : empty("Signals appear while the tiers are up."),
    );
  }
  return { element: h(".view", h("", h("h1", "Sentinel"), h("p.muted", lead)), chips, cards), update };
}
