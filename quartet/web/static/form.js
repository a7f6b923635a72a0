// A new task. The fields are the options of `quartet run`, as the server describes them.

import { get, post } from "./api.js";
import { fill, h, problem, toast } from "./dom.js";
import { sentence } from "./words.js";

const FIRST = {
  goal: ["Goal", "What should be done? A GitHub issue's URL works too."],
  accept: ["Acceptance", "pytest -q tests/test_parse.py"],
  repo: ["Repository", ""],
};

function control(name, schema) {
  const kind = schema.anyOf?.find((each) => each.type !== "null") ?? schema;
  const attributes = { name, id: `option-${name}`, placeholder: FIRST[name]?.[1], spellcheck: String(name === "goal") };
  if (kind.enum)
    return h(
      "select",
      attributes,
      ["", ...kind.enum].map((value) => h("option", { value }, value || "default")),
    );
  if (kind.type === "boolean") return h("input", { ...attributes, type: "checkbox" });
  if (kind.type === "array")
    return h("textarea", { ...attributes, rows: 1, "data-list": true, placeholder: "one to a line" });
  return name === "goal" ? h("textarea", { ...attributes, rows: 4 }) : h("input", attributes);
}

function field([name, schema]) {
  const label = FIRST[name]?.[0] ?? h("code", `--${name.replaceAll("_", "-")}`);
  const help =
    name === "accept"
      ? `${schema.description}; without one, a model plans and you approve its tests`
      : schema.description;
  return h(
    ".field",
    h("label", { for: `option-${name}` }, label),
    control(name, schema),
    name !== "goal" && h("small", sentence(help)),
  );
}

function values(form) {
  const valueOf = (input) => {
    if (input.type === "checkbox") return input.checked;
    return "list" in input.dataset
      ? input.value
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean)
      : input.value.trim();
  };
  const given = [...form.elements].filter((input) => input.name).map((input) => [input.name, valueOf(input)]);
  return Object.fromEntries(given.filter(([, value]) => value));
}

function taskForm({ options, repo }) {
  const button = h("button.button.primary", "Submit");
  const outcome = h("");
  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    fill(
      outcome,
      h("p.muted", "Checking the repository and the model. A first use of the embedded model downloads it."),
    );
    try {
      const task = await post("tasks", values(form));
      if (task.warnings.length) toast(task.warnings.join("\n"), true);
      location.hash = task.id;
    } catch (error) {
      fill(outcome, problem(error));
    } finally {
      button.disabled = false;
    }
  }
  const others = Object.entries(options).filter(([name]) => !(name in FIRST));
  const form = h(
    "form.card.new",
    { onsubmit },
    Object.keys(FIRST).map((name) => field([name, options[name]])),
    h("details", h("summary", "More options"), h(".more", others.map(field))),
    outcome,
    h("", button),
  );
  form.elements.repo.value = repo;
  return form;
}

export function formView() {
  const lead = "You get back a branch on which every commit was proved by running tests, or the reason why not.";
  const element = h(".view.slim", h("", h("h1", "New task"), h("p.muted", lead)));
  async function update() {
    if (!element.querySelector("form")) element.append(taskForm(await get("options")));
  }
  return { element, update };
}
