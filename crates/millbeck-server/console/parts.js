// Pieces that several pages use.

import { html, svg } from "./dom.js";
import { isNumeric } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} name */
export const sourceAddress = (name) => `#/source/${encodeURIComponent(name)}`;

/** @param {string} id */
export const queryAddress = (id) => `#/query/${encodeURIComponent(id)}`;

/**
 * The editor shows the text, and never runs it unasked: an address can come from anyone.
 * @param {string} sql
 */
export const editorAddress = (sql) => `#/editor/${encodeURIComponent(sql)}`;

/** @param {QueryState} state */
export const stateBadge = (state) => html("span", { class: `badge ${state.toLowerCase()}` }, state.toLowerCase());

/**
 * @param {string} title
 * @param {...Child} children
 */
export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), ...children);

/**
 * @param {string} label
 * @param {string} value
 * @param {Child} [extra]
 */
export const figure = (label, value, extra = null) =>
  html("div", { class: "figure" }, html("span", { class: "label" }, label), html("strong", {}, value), extra);

/** @param {string} text */
export const quiet = (text) => html("p", { class: "quiet" }, text);

/**
 * @param {"info" | "good" | "warning" | "error"} tone
 * @param {...Child} children
 */
export const callout = (tone, ...children) =>
  html("div", { class: `callout ${tone}`, role: tone === "error" ? "alert" : null }, ...children);

/**
 * @param {string[]} headings One that starts with a space is over figures.
 * @param {Child[][]} rows
 */
export function listing(headings, rows) {
  const classes = headings.map((heading) => (heading.startsWith(" ") ? "numeric" : null));
  /** @type {(tag: "th" | "td", cells: Child[]) => HTMLElement} */
  const line = (tag, cells) =>
    html("tr", {}, ...cells.map((cell, index) => html(tag, { class: classes[index] }, cell)));
  return html(
    "table",
    { class: "listing" },
    html("thead", {}, line("th", headings)),
    html("tbody", {}, ...rows.map((cells) => line("td", cells))),
  );
}

/** @param {Column[]} columns */
export function columnHeadings(columns) {
  /** @param {Column} column */
  const heading = (column) =>
    html(
      "th",
      { class: isNumeric(column) ? "numeric" : null },
      column.name,
      html("small", {}, column.role === "key" ? `${column.type} key` : column.type),
    );
  return html("thead", {}, html("tr", {}, ...columns.map(heading)));
}

/**
 * @param {Column} column
 * @param {Cell} cell
 */
export const valueCell = (column, cell) =>
  html(
    "td",
    { class: isNumeric(column) ? "numeric" : null, title: cell !== null && cell.length > 40 ? cell : null },
    cell ?? html("span", { class: "null" }, "null"),
  );

/** @param {number[]} values */
export function sparkline(values) {
  const top = Math.max(...values, 1e-9);
  const points = values.map(
    (value, index) => `${(index * 100) / Math.max(values.length - 1, 1)},${23 - (value / top) * 21}`,
  );
  return svg(
    "svg",
    { class: "sparkline", viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": "true" },
    values.length > 1 && svg("polygon", { points: `0,24 ${points.join(" ")} 100,24` }),
    svg("polyline", { points: points.join(" ") }),
  );
}
