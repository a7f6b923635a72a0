// Diffs, prompts, proofs, Findings and the story of a task.

import { empty, facts, h } from "./dom.js";
import { clock, sentence } from "./words.js";

const LINE_KINDS = { "+": ".added", "-": ".removed", "@": ".hunk" };
const OUTPUTS = { Commit: "Output in the merge queue", SentBack: "Why it was sent back" };
const MOST_COLOURED_LINES = 3000;

function fileDiff(patch, file) {
  const lines = patch.replace(/\n$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const modes = lines.slice(0, firstHunk).filter((line) => /^(old|new) mode /.test(line));
  const body = firstHunk < 0 ? lines.slice(1) : [...modes, ...lines.slice(firstHunk)];
  const row = (line) => h(`span${LINE_KINDS[line[0]] ?? ""}`, `${line}\n`);
  return h(
    "details.block",
    { open: body.length < MOST_COLOURED_LINES },
    h(
      "summary",
      h("code", file?.path ?? lines[0]),
      file && [h("span.plus", `+${file.added}`), h("span.minus", `−${file.removed}`)],
    ),
    h("pre.diff", h("code", body.length < MOST_COLOURED_LINES ? body.map(row) : body.join("\n"))),
  );
}

export function diffOf({ diff, files = [], note }, nothing) {
  // Only git's own lines follow a bare newline with no +, - or space. A file that changes type has two patches.
  const patches = diff ? diff.split(/\n(?=diff --git )/) : [];
  const aligned = patches.length <= files.length;
  const shown = patches.map((patch, at) => fileDiff(patch, aligned ? files[at] : null));
  return h(".stack", note && h("p.muted", note), shown.length || note ? shown : empty(nothing));
}

const block = (title, text, open = true) => h("details.block", { open }, h("summary", title), h("pre.prose", text));

export function promptsOf(log) {
  const blocks = log
    .flatMap((entry) => [
      entry.prompt && [
        h("p.muted", `${clock(entry.time)} · ${entry.text}`),
        entry.prompt.map(({ role, content }) => block(`Prompt: ${role}`, content, role !== "system")),
        facts([["Left out", entry.left_out.join(", ")]]),
      ],
      "reply" in entry && block(entry.finish === "length" ? "Reply, cut off" : "Reply", entry.reply),
      entry.type.startsWith("Model") && entry.output && h("p.muted", entry.output),
    ])
    .filter(Boolean);
  return h(".stack", blocks.length ? blocks : empty("No model has been asked."));
}

export function sentencesOf(sentences) {
  const withCode = (text) => text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", piece) : piece));
  return h(
    "ul.proof",
    sentences.map(({ text, caveat }) => h(caveat ? "li.caveat" : "li", withCode(sentence(text)))),
  );
}

export function proofOf({ proof, landed, sentences, log, state }) {
  const short = (sha) => h("code", sha.slice(0, 12));
  const outputs = log.filter((entry) => entry.output && !entry.type.startsWith("Model"));
  return h(
    ".stack",
    !proof && empty(state === "running" ? "It is still at work." : "This attempt proved nothing."),
    proof && [
      landed ? sentencesOf(sentences) : h("p.muted", "Its acceptance is green, but it has not landed."),
      facts([
        ["Command", h("code", proof.accept)],
        ["Rests on", proof.rests_on],
        ["Tests", proof.tests && h("code", proof.tests.join("\n"))],
        [proof.kind === "keep" ? "Green at" : "Red at", short(proof.red_at)],
        ["Green tree", short(proof.tree)],
      ]),
    ],
    outputs.map((entry) => block(OUTPUTS[entry.type] ?? "Output", entry.output)),
  );
}

export function commitsOf({ proof, commits, branch }, onChoose) {
  if (!commits.length) return empty("Nothing has been proved yet.");
  const row = ({ sha, node, name }) =>
    h("li", h("code", sha.slice(0, 10)), h("button.link", { onclick: () => onChoose(node) }, name));
  const replay = h("p.muted", h("code", `quartet verify ${branch}`), " replays these proofs in any clone.");
  return h(".card.stack.padded", sentencesOf(proof), h("ul.rows", commits.map(row)), replay);
}

export function findingsOf({ findings, searches }) {
  const card = ({ claim, link, uri, quote, retrieved_at, sha256, cited, duplicates }) =>
    h(
      "article.card.finding",
      h(".line", h("h3", claim), cited && h("span.badge", { "data-state": "done" }, "cited")),
      h("blockquote", quote),
      link ? h("a", { href: link, target: "_blank", rel: "noopener noreferrer" }, uri) : h("code", uri),
      h("small", `read ${retrieved_at} · sha256 ${sha256.slice(0, 12)}`, duplicates && ` · ${duplicates} more like it`),
    );
  const errors = searches.flatMap((search) => search.errors).map((text) => h(".callout.bad", text));
  return h(
    ".stack",
    errors,
    findings.length ? findings.map(card) : empty("The Scout has found nothing for this task."),
  );
}

export function storyOf(story) {
  const row = ({ time, who, text, tone }) =>
    h(
      "li",
      h("time", clock(time)),
      h("strong", who === "person" ? "you" : who),
      h("span", { "data-tone": tone }, text),
    );
  return story.length ? h("ul.card.rows.story", story.map(row).reverse()) : empty("Nothing has happened yet.");
}
