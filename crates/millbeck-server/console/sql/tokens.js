// Enough of a lexer to colour and complete SQL. The server alone decides what is valid.

import * as api from "../api.js";
import { html } from "../dom.js";

/** @typedef {{kind: string, text: string, start: number}} Token */

const TOKEN =
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))|(?<string>'(?:[^']|'')*'?)|(?<quoted>`[^`]*`?|"[^"]*"?)|(?<number>\d+(?:\.\d*)?(?:e[+-]?\d+)?)|(?<word>[a-z_][\w@]*)|(?<space>\s+)|(?<mark>[^])/giu;

/** @type {Vocabulary} */
export let vocabulary = { keywords: [], functions: [] };
let keywords = new Set();

/** Resolves once keywords can be told from names. If the server is away, the next page asks again. */
export async function learnVocabulary() {
  if (keywords.size > 0) return;
  vocabulary = await api.vocabulary().catch(() => vocabulary);
  keywords = new Set(vocabulary.keywords);
}

/**
 * @param {string} sql
 * @returns {Token[]}
 */
export function tokenise(sql) {
  return [...sql.matchAll(TOKEN)].map(({ 0: text, index: start, groups = {} }) => {
    let kind = Object.keys(groups).find((name) => groups[name] !== undefined) ?? "mark";
    if (kind === "word" && keywords.has(text.toUpperCase())) kind = "keyword";
    else if (kind === "word" && sql[start + text.length] === "(") kind = "function";
    return { kind, text, start };
  });
}

/**
 * @param {string} sql
 * @param {Problem[]} problems
 */
export function highlight(sql, problems = []) {
  const lastVisible = sql.trimEnd().length - 1;
  // A problem at the end of the text has nothing of its own to underline.
  const ranges = problems.flatMap(({ start, end }) =>
    start === null || end === null ? [] : [[Math.min(start, lastVisible), Math.max(end, start + 1)]],
  );
  return tokenise(sql).map(({ kind, text, start }) => {
    const isWrong = ranges.some(([from, to]) => from < start + text.length && start < to);
    return html("span", { class: `sql-${kind}${isWrong ? " wrong" : ""}` }, text);
  });
}

/** @param {string} sql */
export const sqlBlock = (sql) => html("pre", { class: "code" }, ...highlight(sql));
