import * as api from "../api.js";
import { fill, html } from "../dom.js";
import { icon } from "../icons.js";
import * as live from "../live.js";
import { callout } from "../parts.js";
import { Result } from "../results/result.js";
import { SqlField } from "../sql/field.js";
import { learnVocabulary } from "../sql/tokens.js";

const DRAFT_KEY = "millbeck.draft";
const CHECK_AFTER_MS = 500;

/** @type {Page} */
export function editorPage(root, signal, givenSql) {
  const field = new SqlField(givenSql || (sessionStorage.getItem(DRAFT_KEY) ?? firstDraft()), {
    edited,
    submitted: start,
  });
  const fromStart = html("input", { type: "checkbox", checked: true });
  const runButton = html("button", { class: "primary", title: "Ctrl+Enter", click: start }, icon("run"), "Run");
  const stopButton = html("button", { disabled: true, click: () => running.abort() }, icon("stop"), "Stop");
  const problemList = html("div", { class: "problems" });
  const output = html("div", { class: "output" });
  let running = new AbortController();
  let checkTimer = 0;

  function edited() {
    sessionStorage.setItem(DRAFT_KEY, field.text);
    history.replaceState(null, "", "#/editor");
    clearTimeout(checkTimer);
    checkTimer = setTimeout(check, CHECK_AFTER_MS);
  }

  async function check() {
    const sql = field.text;
    // The frame already says when the server is away.
    const problems = await api.check(sql).catch(() => []);
    if (sql === field.text) showProblems(problems);
  }

  /** @param {Problem[]} problems */
  function showProblems(problems) {
    /** @param {Problem} problem */
    const line = ({ message, hint, start }) =>
      html(
        "button",
        { click: () => field.focus(start ?? undefined) },
        start !== null && html("b", {}, `Line ${field.text.slice(0, start).split("\n").length}`),
        html("span", {}, message, hint !== null && html("em", {}, hint)),
      );
    field.mark(problems);
    problemList.replaceChildren(...problems.map(line));
  }

  async function start() {
    running.abort();
    const run = (running = new AbortController());
    const { start: offset, text } = field.selection;
    clearTimeout(checkTimer);
    showProblems([]);
    fill(output);
    stopButton.disabled = false;
    const events = api.run(text, { fromStart: fromStart.checked, signal: AbortSignal.any([run.signal, signal]) });
    const problems = await follow(events, output);
    if (run !== running) return;
    stopButton.disabled = true;
    /** @param {number | null} place */
    const moved = (place) => (place === null ? null : place + offset);
    showProblems(problems.map((problem) => ({ ...problem, start: moved(problem.start), end: moved(problem.end) })));
  }

  root.classList.add("editor-page");
  root.append(
    html(
      "header",
      {},
      html("h1", {}, "Editor"),
      html(
        "div",
        { class: "actions" },
        html("label", {}, fromStart, "Read streams from their start"),
        stopButton,
        runButton,
      ),
    ),
    html("section", { class: "card flush" }, field.element, problemList),
    output,
  );
  field.focus();
  void learnVocabulary().then(() => field.mark());
}

/**
 * Shows what a run gives until it ends or is stopped, and returns its problems.
 * @param {AsyncGenerator<RunEvent[]>} events
 * @param {HTMLElement} output
 */
async function follow(events, output) {
  /** @type {Problem[]} */
  const problems = [];
  /** @type {Result | undefined} */
  let result;
  try {
    for await (const group of events) {
      for (const event of group) {
        if (event.event === "row") result?.rows.put(event.key, event.cells);
        else if (event.event === "deletion") result?.rows.remove(event.key);
        else if (event.event === "problem") problems.push(event.problem);
        else if (event.event === "note") output.append(callout("info", event.message));
        else {
          result?.end();
          result = new Result(event);
          output.append(result.element);
        }
      }
      result?.drawSoon();
    }
  } catch (error) {
    const wasStopped = error instanceof DOMException && error.name === "AbortError";
    if (!wasStopped) problems.push({ message: api.messageOf(error), hint: null, start: null, end: null });
  }
  result?.end();
  return problems;
}

function firstDraft() {
  const sources = live.current()?.sources ?? [];
  const source = sources.findLast(({ kind }) => kind === "TABLE") ?? sources[0];
  return source ? `SELECT * FROM ${source.quotedName} EMIT CHANGES;` : "SHOW STREAMS;";
}
