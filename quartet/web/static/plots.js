// Small charts.

import { h, svg } from "./dom.js";

const ORDER = ["done", "running", "paused", "blocked", "failed", "cancelled", "queued"];
const WIDTH = 300;
const HEIGHT = 100;

/** A bar of the nodes in each state. */
export function progress(counts) {
  const piece = (state) => h("i", { "data-state": state, style: { flexGrow: counts[state] } });
  return h(".progress", ORDER.filter((state) => counts[state]).map(piece));
}

export function meter(used, cap) {
  const share = cap ? Math.min(1, used / cap) : 0;
  const piece = h("i", { "data-state": share > 0.8 ? "blocked" : "running", style: { width: `${100 * share}%` } });
  return h(".progress", piece);
}

/** [time, value] points, from zero up. A null is a gap, and each of `limits` is a dashed line. */
export function plot(points, label, limits = []) {
  const [start, end] = [points[0][0], points.at(-1)[0]];
  const top = 1.12 * Math.max(...points.map(([, value]) => value ?? 0), ...limits) || 1;
  const x = (time) => ((WIDTH * (time - start)) / (end - start || 1)).toFixed(1);
  const y = (value) => ((HEIGHT - 2) * (1 - Math.max(0, value) / top)).toFixed(1);
  const runs = [[]];
  for (const [time, value] of points) {
    if (value === null) runs.push([]);
    else runs.at(-1).push([x(time), y(value)]);
  }
  const drawn = runs.filter((run) => run.length);
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path.area", { d: drawn.map((run) => `M${run[0][0]},${HEIGHT} L${run.join(" ")} V${HEIGHT}Z`).join("") }),
    svg("path.curve", { d: drawn.map((run) => `M${run[0]} L${run.join(" ")}`).join("") }),
    limits.map((limit) => svg("path.limit", { d: `M0,${y(limit)} H${WIDTH}` })),
  );
}
