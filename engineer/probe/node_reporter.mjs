// Reports the tests of `node --test`, in the same JSON lines as the Python probe.
import { appendFileSync, readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const { QUARTET_REPORT: report, QUARTET_ROOT: root } = process.env;
const write = (record) => report && appendFileSync(report, JSON.stringify(record) + "\n");
const pathOf = (file) => (file.startsWith("file:") ? fileURLToPath(file) : file);

function framesOf(stack) {
  return [...stack.matchAll(/at (?:async )?(?:(\S+) .*?\()?((?:file:\/\/)?\/.+?):(\d+):\d+/g)]
    .map(([, name, file, line]) => [relative(root, pathOf(file)), Number(line), name ?? ""])
    .filter(([path]) => !path.startsWith("..") && !path.includes("node_modules/"))
    .reverse();
}

export default async function* (events) {
  write({ event: "runner", test: "node" });
  const names = [];
  for await (const { type, data } of events) {
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const path = pathOf(data.file ?? resolve(data.name));
    const file = relative(root, path);
    // A file is reported as a test of its own when it could not be loaded, or ran no test.
    const wholeFile = resolve(data.name) === path;
    // Such a file is its own test, unless it is meant to declare some.
    const declares = wholeFile && readFileSync(path, "utf8").includes("node:test");
    const test = wholeFile ? file : [file, ...names.slice(0, data.nesting), data.name].join("::");
    if (data.details?.type === "suite" && (type === "test:pass" || data.details.error?.failureType === "subtestsFailed")) {
      continue;
    }
    if (data.skip !== undefined || data.todo !== undefined) {
      write({ event: "skipped", test, file });
    } else if (type === "test:pass") {
      write({ event: declares ? "loaded" : "passed", test, file });
    } else {
      const error = data.details.error.cause ?? data.details.error;
      const text = String(error.stack ?? error).slice(0, 8000);
      write({ event: declares ? "broken" : "failed", test, file, error: String(error), text, frames: framesOf(text) });
    }
  }
}
