// One node: its spec and verbs, and each attempt's diff, prompt and proof.

import { get, verbButtons, verbForm } from "./api.js";
import { badge, empty, facts, h, problem, redraw, tabs } from "./dom.js";
import { diffOf, promptsOf, proofOf } from "./evidence.js";

const PANES = {
  Diff: (attempt) => diffOf(attempt.diff, attempt.state === "running" ? "It is still at work." : "It changed nothing."),
  Prompt: (attempt) => promptsOf(attempt.log),
  Proof: proofOf,
};

function planOf({ plan, reason, steers }) {
  const code = (values) => values.length && h("code", values.join("\n"));
  return [
    h("p.spec", plan.spec),
    facts([
      [plan.kind === "keep" ? "Stays green" : "Accept", code([plan.acceptance_cmd])],
      ["Tests", code(plan.tests)],
      ["May edit", code(plan.files)],
      ["May change tests", code(plan.test_changes)],
      ["Retires", code(plan.retires)],
      ["Reason", reason],
      ...steers.map((text) => ["Steer", text]),
    ]),
  ];
}

export function inspector() {
  const [head, plan, steer, attempts, bar, pane] = [h(".line"), h(".stack"), h(""), h(".attempts"), h(""), h("")];
  const element = h(".card.inspector", h("section", head, plan, steer), h("section", attempts, bar, pane));
  const fetched = { node: {}, attempt: {} };
  let [task, node, chosenAttempt, chosenPane] = [null, null, "", "Diff"];

  /** A part, fetched again only once `version` has changed. A reply that was overtaken gives null. */
  async function load(slot, id, version) {
    const key = JSON.stringify([id, version]);
    if (fetched[slot].key !== key) fetched[slot] = { key, reply: get("parts", id).catch((error) => ({ error })) };
    const reply = await fetched[slot].reply;
    return fetched[slot].key === key ? reply : null;
  }

  function attemptButton(attempt, at, current) {
    const onclick = () => {
      chosenAttempt = attempt.id;
      showAttempt();
    };
    const attributes = { onclick, "data-state": attempt.state, "aria-pressed": String(attempt.id === current) };
    const name = `Attempt ${at + 1}`;
    return h(
      "button.attempt",
      attributes,
      h("span.dot"),
      name,
      h("small", attempt.outcome.replace("_", " ") || attempt.state),
    );
  }

  function choosePane(name) {
    chosenPane = name;
    showAttempt();
  }

  async function showAttempt() {
    const attempt = node.history.find((each) => each.id === chosenAttempt) ?? node.history.at(-1);
    redraw(attempts, [node.history, attempt?.id], () =>
      node.history.map((each, at) => attemptButton(each, at, attempt.id)),
    );
    redraw(bar, [chosenPane, !attempt], () => attempt && tabs(Object.keys(PANES), chosenPane, choosePane));
    if (!attempt) {
      fetched.attempt = {};
      return redraw(pane, null, () => empty("No attempt has started."));
    }
    const shown = await load("attempt", attempt.id, [attempt, node.commit, attempt.state === "running" && task.seq]);
    const draw = () =>
      h(".stack", shown.state !== "done" && shown.detail && h("p.muted", shown.detail), PANES[chosenPane](shown));
    if (shown) redraw(pane, [chosenPane, shown], () => (shown.error ? problem(shown.error) : draw()));
  }

  async function showPlan() {
    const shown = await load("node", node.id, [node, task.shown]);
    if (shown)
      redraw(plan, [shown.plan, shown.reason, shown.steers], () =>
        shown.error ? problem(shown.error) : planOf(shown),
      );
  }

  function update(latestTask, latestNode) {
    [task, node] = [latestTask, latestNode];
    const { id, name, state } = node;
    redraw(head, [id, name, state], () => [h("h2", name), badge(state), h(".actions", verbButtons(id, state))]);
    const steerable = !["done", "cancelled"].includes(state) && task.nodes.length > 1;
    redraw(steer, [id, steerable], () => steerable && verbForm(id, "Steer", "Correct this node only"));
    return Promise.all([showPlan(), showAttempt()]);
  }

  return { element, update };
}
