// The list of tasks, and the poll that keeps the open view current.

import { get } from "./api.js";
import { badge, empty, fill, h, redraw } from "./dom.js";
import { formView } from "./form.js";
import { progress } from "./plots.js";
import { sentinelView } from "./sentinel.js";
import { taskView } from "./task.js";
import { ENDED, folder, sentence } from "./words.js";

const POLL_MS = 700;
const HIDDEN_POLL_MS = 5000;
const byId = (id) => document.getElementById(id);

let view = { route: null };
let timer;
let polling = false;

function open(route) {
  const made = route === "new" ? formView() : route === "sentinel" ? sentinelView() : taskView(route);
  view = { route, ...made };
  fill(byId("view"), view.element);
}

function taskRow(task) {
  const asks = task.needs_you && task.state === "running";
  return h(
    "a.task",
    { href: `#${task.id}`, "aria-current": task.id === view.route && "page" },
    h(".goal", task.goal),
    h(".line", asks ? badge("blocked", "has a question") : badge(task.state), h("span", folder(task.repo))),
    progress(task.nodes),
  );
}

function showOverview({ tasks, up, notice }) {
  const rows = tasks.map(({ seq, elapsed_s, ...shown }) => shown); // those two change all the time
  redraw(byId("tasks"), [rows, view.route], () => (rows.length ? rows.map(taskRow) : empty("No tasks yet.")));
  redraw(byId("system"), [up, notice], () => [
    h("span.dot", { "data-state": notice ? "blocked" : up ? "done" : "queued" }),
    h("strong", "Sentinel"),
    h("span", notice ? "holding work back" : up ? "tiers up" : "tiers down"),
  ]);
  const stranded = !up && tasks.some((task) => !ENDED.includes(task.state));
  showBanner(stranded ? "The tiers are down. “quartet up -d” goes on with the open tasks." : sentence(notice));
  const waiting = tasks.filter((task) => task.needs_you).length;
  document.title = waiting ? `(${waiting}) Quartet` : "Quartet";
}

function showBanner(text) {
  redraw(byId("banner"), text, () => text);
  byId("banner").hidden = !text;
}

async function poll() {
  if (polling) return;
  polling = true;
  clearTimeout(timer);
  try {
    const overview = await get("overview");
    if (!location.hash.slice(1)) history.replaceState(null, "", `#${overview.tasks[0]?.id ?? "new"}`);
    const moved = location.hash.slice(1) !== view.route;
    if (moved) open(location.hash.slice(1));
    showOverview(overview);
    if (moved) document.querySelector(".task[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
    await view.update(overview);
  } catch (error) {
    showBanner(`${error.message} ${error.hint ?? ""}`);
  } finally {
    polling = false;
    timer = setTimeout(poll, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
  }
}

for (const name of ["hashchange", "stale", "focus"]) addEventListener(name, poll);
poll();
