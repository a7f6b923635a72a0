// One task: what it waits for, what it has spent, and its tabs.

import { get, send, verbButtons, verbForm } from "./api.js";
import { badge, empty, h, problem, redraw, tabs } from "./dom.js";
import { commitsOf, diffOf, findingsOf, storyOf } from "./evidence.js";
import { graph } from "./graph.js";
import { inspector } from "./inspector.js";
import { meter, plot, progress } from "./plots.js";
import { ENDED, compact, count, dollars, duration, folder, number, sentence } from "./words.js";

const TABS = ["Plan", "Diff", "Proof", "Findings", "Activity"];
const TITLE_CHARS = 200;
const MOST_QUESTIONS = 10;

function heading({ id, state, goal, repo, branch, model }) {
  const title = goal.split("\n")[0].slice(0, TITLE_CHARS);
  const about = [h("code", id), h("span", { title: repo }, folder(repo)), h("code", branch), h("span", model)];
  return [
    h(".line", h("h1", title), h(".actions", verbButtons(id, state))),
    h(".about", badge(state), about),
    title !== goal && h("details", h("summary", "The whole goal"), h("p.spec", goal)),
  ];
}

function approvalOf({ id, approval, shown }) {
  const onclick = (event) => send(event.currentTarget, id, "approve", { shown });
  return h(
    ".callout.waiting",
    h("h2", `The ${approval.what} needs your approval`),
    h("pre", approval.text.trimEnd()),
    h(
      ".line",
      h("button.button.primary", { onclick }, "Approve"),
      verbForm(id, "Reject", "Or say what is wrong", { shown }),
    ),
  );
}

function outcomeOf({ id, state, reason, hint, commits, branch, snapshot }) {
  const landed = commits.length && [
    h("strong", `${count(commits.length, "proved commit")} on ${branch}`),
    h(
      "p",
      h("code", `quartet apply ${id}`),
      " puts the work into your tree, and ",
      h("code", `quartet pr ${id}`),
      " opens a pull request.",
    ),
    snapshot.length &&
      h("p", `The branch starts with a snapshot of your uncommitted ${snapshot.slice(0, 8).join(", ")}.`),
  ];
  const why = state !== "done" && [h("strong", sentence(reason || state)), hint && h("p", sentence(hint))];
  return h(`.callout.${{ done: "good", cancelled: "plain" }[state] ?? "bad"}`, why, landed);
}

function tiles(task, elapsed) {
  const { nodes, budget, spent, spend } = task;
  const counts = {};
  for (const { state } of nodes) counts[state] = (counts[state] ?? 0) + 1;
  const tile = (label, figure, of, ...more) =>
    h(".card.tile", h("small", label), h(".figure", figure, h("small", `of ${of}`)), more);
  return [
    tile("Nodes done", number(counts.done ?? 0), number(nodes.length), progress(counts)),
    tile(
      "Tokens",
      number(task.tokens),
      compact(budget.tokens),
      meter(spent.tokens, budget.tokens),
      spend.length > 2 && plot(spend, "Tokens over time"),
    ),
    tile("Cost", dollars(task.cost_usd), dollars(budget.cost_usd), meter(spent.cost_usd, budget.cost_usd)),
    tile("Time at work", duration(elapsed), duration(budget.time_s), meter(elapsed, budget.time_s)),
  ];
}

/** One box for each question, so that a new question leaves a half-written answer alone. */
function showQuestions(element, nodes) {
  const asking = nodes.filter((node) => node.state === "blocked").slice(0, MOST_QUESTIONS);
  for (const box of [...element.children]) if (!asking.some((node) => node.id === box.dataset.id)) box.remove();
  for (const { id, name, question } of asking) {
    const box =
      [...element.children].find((each) => each.dataset.id === id) ??
      element.appendChild(h(".callout.waiting", { "data-id": id }));
    redraw(box, question, () => [
      h("h2", `${name} asks`),
      h("p.spec", question),
      verbForm(id, "Answer", "Your answer"),
    ]);
  }
}

export function taskView(id) {
  const [head, outcome, approval, questions] = [h("header"), h(""), h(""), h(".stack")];
  const [figures, bar, steer, pane] = [h(".tiles"), h(""), h(""), h("")];
  const [dag, detail] = [graph(chooseNode), inspector()];
  const planPane = h(".stack", { hidden: true }, dag.element, detail.element);
  const element = h(".view", head, outcome, approval, questions, figures, h(".bar", bar, steer), planPane, pane);
  let [task, tab, chosen, diff] = [null, "Plan", "", {}];

  function chooseTab(name) {
    tab = name;
    showTab();
  }

  function chooseNode(nodeId) {
    chosen = nodeId;
    chooseTab("Plan");
  }

  function showPlan() {
    const inState = (state) => task.nodes.find((node) => node.state === state);
    const likeliest = inState("blocked") ?? inState("failed") ?? inState("running") ?? task.nodes[0];
    const node = task.nodes.find((each) => each.id === chosen) ?? likeliest;
    chosen = node?.id;
    redraw(pane, [tab, !node], () => !node && empty("There is no plan yet."));
    if (!node) return null;
    dag.update(task.nodes, node.id);
    return detail.update(task, node);
  }

  async function showDiff() {
    if (diff.tip !== task.tip)
      diff = { tip: task.tip, reply: get("diffs", task.id).catch((error) => ({ diff: "", note: error.message })) };
    const shown = await diff.reply;
    if (tab === "Diff")
      redraw(pane, [tab, shown], () =>
        diffOf(shown, "Nothing has been proved yet. The Plan shows each attempt's diff."),
      );
  }

  function showTab() {
    const { proof, commits, branch, findings, searches, story } = task;
    const counts = { Proof: commits.length, Findings: findings.length };
    redraw(bar, [tab, counts], () => tabs(TABS, tab, chooseTab, counts));
    planPane.hidden = tab !== "Plan" || !task.nodes.length;
    if (tab === "Proof") redraw(pane, { proof, commits, branch }, (shown) => commitsOf(shown, chooseNode));
    if (tab === "Findings") redraw(pane, { findings, searches }, findingsOf);
    if (tab === "Activity") redraw(pane, story, storyOf);
    return tab === "Plan" ? showPlan() : tab === "Diff" && showDiff();
  }

  function show() {
    const { state, shown } = task;
    redraw(head, state, () => heading(task));
    redraw(outcome, [state, task.reason], () => ENDED.includes(state) && outcomeOf(task));
    redraw(approval, shown, () => task.approval && approvalOf(task));
    showQuestions(questions, task.nodes);
    redraw(
      steer,
      !["done", "cancelled"].includes(state),
      (open) => open && verbForm(task.id, "Steer", "Correct the whole task"),
    );
    return showTab();
  }

  async function update(overview) {
    const row = overview.tasks.find((each) => each.id === (task?.id ?? id));
    if (!task || (row && row.seq > task.seq)) {
      try {
        task = await get("tasks", id);
      } catch (error) {
        return redraw(outcome, error.message, () => problem(error));
      }
      await show();
    }
    const elapsed = row?.elapsed_s ?? task.elapsed_s;
    return redraw(figures, [task.seq, elapsed], () => tiles(task, elapsed));
  }

  return { element, update };
}
