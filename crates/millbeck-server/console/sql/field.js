// A text area for SQL. It is transparent, over a coloured copy of its text, so typing, undo and
// screen readers are the browser's own.

import { fill, html } from "../dom.js";
import * as live from "../live.js";
import { complete } from "./complete.js";
import { highlight } from "./tokens.js";

export class SqlField {
  #input = html("textarea", { spellcheck: "false", autocapitalize: "off", wrap: "off", "aria-label": "SQL" });
  #colours = html("pre", { "aria-hidden": "true" });
  #lineNumbers = html("pre", { class: "line-numbers", "aria-hidden": "true" });
  #list = html("ul", { class: "suggestions", role: "listbox", hidden: true });
  /** @type {ReturnType<typeof complete>} */
  #offer = { start: 0, suggestions: [] };
  #chosen = 0;
  /** @type {Problem[]} */
  #problems = [];

  element = html(
    "div",
    { class: "sql-field" },
    this.#lineNumbers,
    html("div", { class: "layers" }, this.#colours, this.#input),
    this.#list,
  );

  /**
   * @param {string} text
   * @param {{edited: () => void, submitted: () => void}} listeners
   */
  constructor(text, { edited, submitted }) {
    this.#input.value = text;
    this.#input.addEventListener("input", (event) => {
      this.mark([]);
      this.#suggest(event instanceof InputEvent && /^[\w.]$/.test(event.data ?? ""));
      edited();
    });
    this.#input.addEventListener("keydown", (event) => {
      if (this.#takesKey(event, submitted)) event.preventDefault();
    });
    for (const name of ["blur", "click"]) this.#input.addEventListener(name, () => this.#suggest(false));
    this.mark([]);
  }

  get text() {
    return this.#input.value;
  }

  /** What Run would run: the selection, or else all. */
  get selection() {
    const { selectionStart: start, selectionEnd: end, value } = this.#input;
    return start === end ? { start: 0, text: value } : { start, text: value.slice(start, end) };
  }

  /** @param {number} [caret] */
  focus(caret = this.text.length) {
    this.#input.focus();
    this.#input.setSelectionRange(caret, caret);
  }

  /** @param {Problem[]} problems */
  mark(problems = this.#problems) {
    this.#problems = problems;
    // The line break gives an empty last line its height.
    this.#colours.replaceChildren(...highlight(this.text, problems), "\n");
    this.#lineNumbers.textContent = this.text
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
  }

  /**
   * @param {KeyboardEvent} event
   * @param {() => void} submitted
   */
  #takesKey({ key, ctrlKey, metaKey, isComposing }, submitted) {
    const offered = this.#offer.suggestions.length;
    if (isComposing) return false;
    if (key === "Enter" && (ctrlKey || metaKey)) {
      this.#suggest(false);
      submitted();
    } else if (key === " " && ctrlKey) this.#suggest(true);
    else if (offered === 0) return false;
    else if (key === "Enter" || key === "Tab") this.#accept(this.#chosen);
    else if (key === "ArrowDown" || key === "ArrowUp") {
      this.#chosen = (this.#chosen + (key === "ArrowUp" ? offered - 1 : 1)) % offered;
      this.#drawList();
    } else {
      if (key.length > 1 && key !== "Shift") this.#suggest(false);
      return false;
    }
    return true;
  }

  /** @param {boolean} isWanted */
  #suggest(isWanted) {
    const sources = live.current()?.sources ?? [];
    this.#offer = isWanted ? complete(this.text, this.#input.selectionStart, sources) : { start: 0, suggestions: [] };
    this.#chosen = 0;
    this.#drawList();
  }

  /** @param {number} index */
  #accept(index) {
    const { start, suggestions } = this.#offer;
    this.#input.setSelectionRange(start, this.#input.selectionEnd);
    // No newer call keeps the undo history.
    document.execCommand("insertText", false, suggestions[index].text);
    this.#suggest(false);
  }

  #drawList() {
    const { start, suggestions } = this.#offer;
    this.#list.hidden = suggestions.length === 0;
    /** @type {(index: number) => (event: Event) => void} */
    const pick = (index) => (event) => {
      event.preventDefault();
      this.#accept(index);
    };
    fill(
      this.#list,
      ...suggestions.map(({ text, detail }, index) =>
        html(
          "li",
          { role: "option", "aria-selected": String(index === this.#chosen), mousedown: pick(index) },
          text.replace(/\($/, ""),
          html("small", {}, detail),
        ),
      ),
    );
    const lines = this.text.slice(0, start).split("\n");
    const { left, top } = this.#colours.getBoundingClientRect();
    this.#list.style.left = `calc(${left}px + ${lines.at(-1)?.length ?? 0}ch)`;
    this.#list.style.top = `calc(${top + 14}px + ${lines.length} * var(--code-line))`;
  }
}
