// What could be typed next.

import { tokenise, vocabulary } from "./tokens.js";

/** @typedef {{text: string, detail: string}} Suggestion */

const MOST_SUGGESTIONS = 9;
const BEFORE_SOURCES = new Set(["FROM", "JOIN", "INTO", "DESCRIBE", "TABLE", "STREAM"]);

/**
 * @param {string} sql
 * @param {number} caret
 * @param {Source[]} sources
 * @returns {{start: number, suggestions: Suggestion[]}} They replace the text from `start` to the caret.
 */
export function complete(sql, caret, sources) {
  const before = tokenise(sql.slice(0, caret));
  const last = before.at(-1);
  if (last && ["string", "comment", "number", "quoted"].includes(last.kind)) return { start: caret, suggestions: [] };
  const typed = last && ["word", "keyword"].includes(last.kind) ? (before.pop()?.text.toUpperCase() ?? "") : "";
  const previous = before.findLast(({ kind }) => kind !== "space" && kind !== "comment")?.text.toUpperCase() ?? "";

  const names = sources.map((source) => ({ text: source.quotedName, detail: source.kind.toLowerCase() }));
  const columns = mentioned(sql, caret, sources).flatMap((source) =>
    source.columns.map((column) => ({ text: column.quotedName, detail: column.type })),
  );
  const words = [
    ...vocabulary.keywords.map((text) => ({ text, detail: "keyword" })),
    ...vocabulary.functions.map(({ name, signature }) => ({ text: `${name}(`, detail: signature })),
  ];
  const candidates =
    previous === "." ? columns : BEFORE_SOURCES.has(previous) ? names : [...columns, ...words, ...names];
  const matching = candidates.filter(({ text }) => text.replace("`", "").toUpperCase().startsWith(typed));
  const distinct = matching.filter(({ text }, index) => matching.findIndex((other) => other.text === text) === index);
  // A finished word needs no list, and Enter after it must start a new line.
  const isFinished = distinct.some(({ text }) => text === typed);
  return { start: caret - typed.length, suggestions: isFinished ? [] : distinct.slice(0, MOST_SUGGESTIONS) };
}

/**
 * The sources that the statement at the caret names, or all of them if it names none yet.
 * @param {string} sql
 * @param {number} caret
 * @param {Source[]} sources
 */
function mentioned(sql, caret, sources) {
  const tokens = tokenise(sql);
  const from = tokens.findLastIndex(({ text, start }) => text === ";" && start < caret) + 1;
  const to = tokens.findIndex(({ text, start }) => text === ";" && start >= caret);
  const statement = tokens.slice(from, to < 0 ? undefined : to);
  const names = new Set(
    statement.map(({ kind, text }) => (kind === "quoted" ? text.slice(1, -1) : text.toUpperCase())),
  );
  const named = sources.filter((source) => names.has(source.name));
  return named.length > 0 ? named : sources;
}
