// Addresses are relative, and so carry the token that starts the page's own path.

import { h, toast } from "./dom.js";

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    const hint = "Start it again, and open the new address.";
    throw Object.assign(new Error("quartet web does not answer."), { hint });
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type") === "application/json";
  const { error, hint } = isJson ? await response.json() : { error: await response.text() };
  throw Object.assign(new Error(error), { hint });
}

export const get = (...path) => request(path.map(encodeURIComponent).join("/"));

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const result = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  dispatchEvent(new Event("stale"));
  return result;
}

/** Sends a verb, with its button disabled meanwhile, and says how it went. Resolves to whether it was taken. */
export async function send(button, id, verb, more = {}) {
  button.disabled = true;
  try {
    toast((await post(`verbs/${id}`, { verb, ...more })).said);
    return true;
  } catch (error) {
    toast([error.message, error.hint].filter(Boolean).join(": "), true);
    return false;
  } finally {
    button.disabled = false;
  }
}

/** Pause, resume, retry and cancel, as far as they apply to a task or node in this state. */
export function verbButtons(id, state) {
  const stopped = ["partial", "failed", "cancelled"].includes(state);
  const verbs = state === "done" ? [] : stopped ? ["Retry"] : [state === "paused" ? "Resume" : "Pause", "Cancel"];
  return verbs.map((name) =>
    h(
      name === "Cancel" ? "button.button.danger" : "button.button",
      { onclick: (event) => send(event.currentTarget, id, name.toLowerCase()) },
      name,
    ),
  );
}

/** One line of text for a verb. It is cleared only once it has been taken. */
export function verbForm(id, name, placeholder, more = {}) {
  const input = h("input", {
    placeholder,
    "aria-label": placeholder,
    required: name !== "Reject",
    autocomplete: "off",
  });
  const button = h("button.button", name);
  async function onsubmit(event) {
    event.preventDefault();
    if (await send(button, id, name.toLowerCase(), { text: input.value, ...more })) input.value = "";
  }
  return h("form.say", { onsubmit }, input, button);
}
