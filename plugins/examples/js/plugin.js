// Keeps a list of a project's TODO comments.

import { log } from "codeindex:sync/log@1.2.0";

/** @typedef {import("codeindex:sync/types@1.2.0").Request} Request */
/** @typedef {Map<string, [number, string][]>} Todos Line numbers and lines, by path. */

const STORED_AS = "todos.json";
const MAX_FILE_BYTES = 1n << 20n;
const LIST_SCHEMA = {
  type: "object",
  properties: { folder: { type: "string", description: "Only in this folder." } },
  additionalProperties: false,
};

/** @type {typeof import("codeindex:sync/indexer@1.2.0")} */
export const indexer = {
  describe(manifest) {
    manifest.identify("example-name", "0.1.0", "Lists TODO comments");
    manifest.needCheckout();
    manifest.needData();
    manifest.addTool("list", "Lists the project's TODO comments.", JSON.stringify(LIST_SCHEMA), true);
  },

  index(request) {
    try {
      return { tag: "done", val: update(request) };
    } catch (error) {
      return { tag: "failed", val: { reason: String(error), retry: false } };
    }
  },
};

/** @type {typeof import("codeindex:sync/search@1.2.0")} */
export const search = {
  search(request, query) {
    const wanted = query.text();
    const all = [...load(request)].flatMap(([path, lines]) => lines.map(([line, text]) => ({ path, line, text })));
    return { tag: "hits", val: all.filter((hit) => hit.text.includes(wanted)).slice(0, query.limit()) };
  },
};

/** @type {typeof import("codeindex:sync/tools@1.2.0")} */
export const tools = {
  callTool(request, call, answer) {
    // There is only one tool, and the host has checked the arguments against its schema.
    const folder = (JSON.parse(call.arguments()).folder ?? "").replace(/\/$/, "");
    for (const [path, lines] of load(request)) {
      if (folder === "" || path.startsWith(`${folder}/`)) {
        lines.forEach(([line, text]) => answer.addHit({ path, line, endLine: line, text, fields: "{}" }));
      }
    }
  },
};

/**
 * @param {Request} request
 * @returns {Todos}
 */
function load(request) {
  const stored = request.load(STORED_AS);
  return new Map(stored ? JSON.parse(new TextDecoder().decode(stored)) : []);
}

/**
 * @param {Request} request
 * @returns {string}
 */
function update(request) {
  /** @type {string[]} */
  const words = JSON.parse(request.settings()).words ?? ["TODO", "FIXME"];
  /** @type {Todos} */
  const todos = request.startOver() ? new Map() : load(request);
  const checkout = request.checkout();
  const changes = checkout.changes();
  // Whatever its kind, since an interrupted job may have applied it already.
  changes.forEach((change) => todos.delete(change.path));
  const toRead = changes.filter((change) => change.kind !== "deleted").map((change) => change.path);
  const reader = checkout.readText(toRead, MAX_FILE_BYTES);
  for (let batch = reader.next(); batch.length > 0; batch = reader.next()) {
    for (const { path, content } of batch) {
      const found = content.tag === "text" ? find(new TextDecoder().decode(content.val), words) : [];
      if (found.length > 0) todos.set(path, found);
    }
  }
  request.store(STORED_AS, new TextEncoder().encode(JSON.stringify([...todos])));
  const total = [...todos.values()].flat().length;
  log("info", `read ${toRead.length} files; ${total} TODOs in all`);
  return `${total} TODOs`;
}

/**
 * @param {string} text
 * @param {string[]} words
 * @returns {[number, string][]}
 */
function find(text, words) {
  return text.split("\n").flatMap((line, at) => (words.some((word) => line.includes(word)) ? [[at + 1, line.trim()]] : []));
}
