// A result as a chart: lines if the rows have a time or only an order, and bars if they have names.

import { fill, html, svg } from "../dom.js";
import { compact, instant, isNumeric } from "../format.js";
import { quiet } from "../parts.js";

const MOST_LINES = 6;
const MOST_BARS = 20;
const MARGIN = { left: 56, right: 20, top: 12, bottom: 28 };

/** @param {Column} column */
const isTime = (column) =>
  /^(TIMESTAMP|DATE)$/.test(column.type) || /^(WINDOWSTART|WINDOWEND|ROWTIME)$/.test(column.name);

/** @param {Cell} cell Milliseconds, or a date or timestamp in UTC. */
function timeOf(cell) {
  if (cell === null) return NaN;
  return /^-?\d+$/.test(cell) ? Number(cell) : Date.parse(cell.includes("T") ? `${cell}Z` : cell);
}

export class Chart {
  #rows;
  #isTable;
  #plot = html("div", { class: "plot" });
  #legend = html("div", { class: "legend" });
  #measure = html("select", { "aria-label": "Column to chart", change: () => this.draw() });

  /**
   * @param {import("./rows.js").Rows} rows
   * @param {boolean} isTable
   */
  constructor(rows, isTable) {
    this.#rows = rows;
    this.#isTable = isTable;
    rows.columns.forEach((column, index) => {
      if (isNumeric(column) && !isTime(column)) {
        this.#measure.append(html("option", { value: index, "data-role": column.role }, column.name));
      }
    });
    this.#measure.selectedIndex = Math.max(
      [...this.#measure.options].findIndex((option) => option.dataset.role !== "key"),
      0,
    );
    this.element = html("div", { class: "chart" }, html("header", {}, this.#measure, this.#legend), this.#plot);
  }

  draw() {
    this.#measure.hidden = this.#measure.options.length === 0;
    if (this.#measure.hidden) return fill(this.#plot, quiet("A chart needs a column of numbers."));
    const { columns, kept } = this.#rows;
    const measure = Number(this.#measure.value);
    const time = columns.findIndex(isTime);
    const keys = columns.flatMap((column, index) => (column.role === "key" && !isTime(column) ? [index] : []));
    const names =
      keys.length > 0 ? keys : [columns.findIndex((column) => column.type === "STRING")].filter((index) => index >= 0);
    const points = [...kept]
      .map(([key, cells], order) => ({
        name: names.map((index) => cells[index] ?? "null").join(", "),
        x: time >= 0 ? timeOf(cells[time]) : typeof key === "number" ? key : order,
        y: Number(cells[measure] ?? NaN),
      }))
      .filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y));
    if (points.length === 0) fill(this.#plot, quiet("Nothing to chart yet."));
    else if (time < 0 && this.#isTable && names.length > 0) this.#drawBars(points);
    else this.#drawLines(points, time >= 0 ? instant : compact);
  }

  /** @param {{name: string, y: number}[]} points */
  #drawBars(points) {
    const shown = points.toSorted((a, b) => b.y - a.y).slice(0, MOST_BARS);
    const longest = Math.max(...shown.map(({ y }) => Math.abs(y))) || 1;
    const lines = shown.flatMap(({ name, y }) => {
      const bar = html("i", { class: y < 0 ? "series-1" : "series-0" });
      bar.style.width = `${(Math.abs(y) / longest) * 100}%`;
      return [html("span", { title: name }, name), html("div", {}, bar), html("b", {}, compact(y))];
    });
    fill(this.#legend, points.length > shown.length && `The largest ${shown.length} of ${points.length}`);
    fill(this.#plot, html("div", { class: "bars" }, ...lines));
  }

  /**
   * @param {{name: string, x: number, y: number}[]} points
   * @param {(x: number) => string} label
   */
  #drawLines(points, label) {
    const { clientWidth: width, clientHeight: height } = this.#plot;
    const names = [...new Set(points.map(({ name }) => name))].sort();
    const series = names
      .slice(0, MOST_LINES)
      .map((name) => points.filter((point) => point.name === name).sort((a, b) => a.x - b.x));
    const [xs, ys] = [series.flat().map(({ x }) => x), series.flat().map(({ y }) => y)];
    const ticks = roundTicks(Math.min(...ys, 0), Math.max(...ys, 0));
    const [first, last] = [Math.min(...xs), Math.max(...xs)];
    const across = scale(first, last, MARGIN.left, width - MARGIN.right);
    const down = scale(ticks[0], ticks[ticks.length - 1], height - MARGIN.bottom, MARGIN.top);

    const rules = ticks.flatMap((tick) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: down(tick), y2: down(tick) }),
      svg("text", { x: MARGIN.left - 8, y: down(tick) + 4, "text-anchor": "end" }, compact(tick)),
    ]);
    const ends = [
      svg("text", { x: MARGIN.left, y: height - 8 }, label(first)),
      svg("text", { x: width - MARGIN.right, y: height - 8, "text-anchor": "end" }, label(last)),
    ];
    const lines = series.map((line, index) =>
      svg(
        "g",
        { class: `series-${index}` },
        svg("polyline", { points: line.map(({ x, y }) => `${across(x)},${down(y)}`).join(" ") }),
        ...line.slice(-1).map(({ x, y }) => svg("circle", { cx: across(x), cy: down(y), r: 3.5 })),
      ),
    );
    fill(
      this.#legend,
      ...names
        .slice(0, MOST_LINES)
        .map((name, index) => name !== "" && html("span", {}, html("i", { class: `series-${index}` }), name)),
      names.length > MOST_LINES && `${names.length - MOST_LINES} more not drawn`,
    );
    fill(
      this.#plot,
      svg("svg", { width, height, role: "img", "aria-label": "Line chart" }, ...rules, ...ends, ...lines),
    );
  }
}

/** @type {(from: number, to: number, start: number, end: number) => (value: number) => number} */
const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);

/**
 * About five round numbers, which enclose the range.
 * @param {number} low
 * @param {number} high
 */
function roundTicks(low, high) {
  const rough = high / 4 - low / 4 || 0.25;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}
