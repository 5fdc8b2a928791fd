import { html } from "../dom.js";
import { columnHeadings, valueCell } from "../parts.js";

/** A result as a table, which touches only the cells that have changed. */
export class Grid {
  /** @type {Map<string | number, {line: HTMLTableRowElement, cells: Cell[]}>} */
  #drawn = new Map();
  #body = html("tbody");
  #rows;
  #followsEnd;

  /**
   * @param {import("./rows.js").Rows} rows
   * @param {boolean} followsEnd Whether to scroll with new rows, unless the user has scrolled away.
   */
  constructor(rows, followsEnd) {
    this.#rows = rows;
    this.#followsEnd = followsEnd;
    this.element = html("div", { class: "grid" }, html("table", {}, columnHeadings(rows.columns), this.#body));
  }

  draw() {
    const { kept, columns } = this.#rows;
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    for (const [key, { line }] of this.#drawn) {
      if (kept.has(key)) continue;
      line.remove();
      this.#drawn.delete(key);
    }
    for (const [key, cells] of kept) {
      const old = this.#drawn.get(key);
      if (old?.cells === cells) continue;
      const line = old?.line ?? this.#body.appendChild(html("tr"));
      cells.forEach((cell, index) => {
        if (old?.cells[index] === cell) return;
        const next = valueCell(columns[index], cell);
        next.classList.toggle("changed", old !== undefined);
        if (old) line.cells[index].replaceWith(next);
        else line.append(next);
      });
      this.#drawn.set(key, { line, cells });
    }
    if (this.#followsEnd && scrollHeight - scrollTop - clientHeight < 40)
      this.element.scrollTop = this.element.scrollHeight;
  }
}
