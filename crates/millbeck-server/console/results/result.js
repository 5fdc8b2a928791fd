import { html } from "../dom.js";
import { count, counted } from "../format.js";
import { Chart } from "./chart.js";
import { Grid } from "./grid.js";
import { Rows } from "./rows.js";

/** Rows may come far faster than anyone can read them. */
const DRAW_EVERY_MS = 100;

/** One query's rows, as a table or a chart. */
export class Result {
  #views;
  #shown = 0;
  #isTable;
  #isLive;
  #isDrawDue = false;
  #status = html("span", { class: "status", role: "status" });
  #tabs = ["Table", "Chart"].map((name, index) =>
    html("button", { role: "tab", click: () => this.#show(index) }, name),
  );

  /** @param {{columns: Column[], isTable: boolean, isLive: boolean}} shape */
  constructor({ columns, isTable, isLive }) {
    this.rows = new Rows(columns);
    this.#isTable = isTable;
    this.#isLive = isLive;
    this.#views = [new Grid(this.rows, isLive && !isTable), new Chart(this.rows, isTable)];
    this.element = html(
      "section",
      { class: "card result" },
      html("header", {}, this.#status, html("div", { class: "tabs", role: "tablist" }, ...this.#tabs)),
      ...this.#views.map((view) => view.element),
    );
    this.#show(0);
  }

  drawSoon() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    setTimeout(() => this.#draw(), DRAW_EVERY_MS);
  }

  end() {
    this.#isLive = false;
    this.#draw();
  }

  /** @param {number} chosen */
  #show(chosen) {
    this.#shown = chosen;
    this.#views.forEach((view, index) => {
      view.element.hidden = index !== chosen;
      this.#tabs[index].ariaSelected = String(index === chosen);
    });
    this.#draw();
  }

  #draw() {
    this.#isDrawDue = false;
    const { kept, received, hasForgotten } = this.rows;
    const parts = [
      this.#isTable && !hasForgotten ? counted(kept.size, "row") : counted(received, this.#isTable ? "update" : "row"),
    ];
    if (hasForgotten) parts.push(`the newest ${count(kept.size)} rows are shown`);
    else if (received > kept.size) parts.push(counted(received, "update"));
    this.#status.textContent = this.#isLive && received === 0 ? "Waiting for rows…" : parts.join(" · ");
    this.#status.classList.toggle("live", this.#isLive);
    this.#views[this.#shown].draw();
  }
}
