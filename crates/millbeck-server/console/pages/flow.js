// All streams, tables and queries as one graph, with what is passing through it.

import { fill, html, svg } from "../dom.js";
import { compact, count, rate } from "../format.js";
import { icon, sourceIcon } from "../icons.js";
import * as live from "../live.js";
import { figure, queryAddress, quiet, sourceAddress, sparkline } from "../parts.js";
import { chooseFile } from "../upload.js";
import { place } from "./layout.js";

const WIDTH = 176;
const HEIGHT = 84;
const COLUMN_STEP = WIDTH + 48;
const ROW_STEP = HEIGHT + 28;

/** @type {Page} */
export function flowPage(root, signal) {
  const figures = html("div", { class: "figures" });
  const frame = html("section", { class: "card flow" });
  let shape = "";
  /** @type {(overview: Overview) => void} */
  let update = () => {};

  root.append(html("header", {}, html("h1", {}, "Flow")), figures, frame);
  live.watch((overview) => {
    const { sources, queries } = overview;
    const nextShape = JSON.stringify([
      sources.map(({ name }) => name),
      queries.map((query) => [query.id, query.sources, query.sink]),
    ]);
    // Drawing it afresh would restart the animation and lose the focus.
    if (nextShape !== shape) update = sources.length > 0 ? drawGraph(frame, overview) : drawWelcome(frame);
    shape = nextShape;
    update(overview);
    drawFigures(figures, queries);
  }, signal);
}

/**
 * @param {HTMLElement} figures
 * @param {Query[]} queries
 */
function drawFigures(figures, queries) {
  /** @type {(part: (query: Query) => number) => number} */
  const total = (part) => queries.reduce((sum, query) => sum + part(query), 0);
  fill(
    figures,
    figure("Queries running", `${total(({ state }) => Number(state === "RUNNING"))} of ${queries.length}`),
    figure("Records in", rate(total(({ id }) => live.rate("in", id)))),
    figure("Records out", rate(total(({ id }) => live.rate("out", id)))),
    figure("Lag", count(total(({ lag }) => lag))),
    figure("Dropped", count(total(({ dropped }) => dropped))),
  );
}

/** @param {HTMLElement} frame */
function drawWelcome(frame) {
  frame.replaceChildren(
    html(
      "div",
      { class: "welcome" },
      icon("stream"),
      html("h2", {}, "No streams yet"),
      quiet("Drop a CSV or JSON file on this page, or declare a stream in SQL."),
      html(
        "div",
        { class: "actions" },
        html("button", { class: "primary", click: chooseFile }, "Choose a file"),
        html("a", { class: "button", href: "#/editor" }, "Open the editor"),
      ),
    ),
  );
  return () => {};
}

/**
 * @param {HTMLElement} frame
 * @param {Overview} overview
 * @returns {(overview: Overview) => void} Fills in the figures.
 */
function drawGraph(frame, { sources, queries }) {
  const addresses = [...sources.map(({ name }) => sourceAddress(name)), ...queries.map(({ id }) => queryAddress(id))];
  const edges = queries.flatMap(({ id, sources: inputs, sink }) => [
    ...inputs.map((name) => ({
      from: sourceAddress(name),
      to: queryAddress(id),
      rate: () => live.rate("in", id) && live.rate("source", name),
    })),
    ...(sink === null ? [] : [{ from: queryAddress(id), to: sourceAddress(sink), rate: () => live.rate("out", id) }]),
  ]);
  const places = place(addresses, edges);
  /** @param {string} address */
  const corner = (address) => {
    const { column, row } = places.get(address) ?? { column: 0, row: 0 };
    return { x: column * COLUMN_STEP, y: row * ROW_STEP };
  };

  const nodes = new Map(addresses.map((href) => [href, html("a", { href })]));
  for (const [address, node] of nodes) {
    const { x, y } = corner(address);
    Object.assign(node.style, { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
  }
  const wires = edges.map(({ from, to }) => {
    const d = curve(corner(from), corner(to));
    return svg("g", {}, svg("path", { d }), svg("path", { d, class: "drops" }));
  });
  const width = Math.max(...addresses.map((address) => corner(address).x)) + WIDTH;
  const height = Math.max(...addresses.map((address) => corner(address).y)) + HEIGHT;
  frame.replaceChildren(
    html("div", { class: "graph" }, svg("svg", { class: "wires", width, height }, ...wires), ...nodes.values()),
  );

  return (overview) => {
    edges.forEach((edge, index) => wires[index].classList.toggle("flowing", edge.rate() > 0));
    for (const source of overview.sources) drawSource(nodes.get(sourceAddress(source.name)), source);
    for (const query of overview.queries) drawQuery(nodes.get(queryAddress(query.id)), query);
  };
}

/**
 * @param {{x: number, y: number}} from
 * @param {{x: number, y: number}} to
 */
function curve(from, to) {
  const [start, y1, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const bend = (COLUMN_STEP - WIDTH) * 0.6;
  const turn = Math.max(start, to.x - (COLUMN_STEP - WIDTH));
  return `M${start},${y1}H${turn}C${turn + bend},${y1} ${to.x - bend},${y2} ${to.x},${y2}`;
}

/**
 * @param {HTMLElement | undefined} node
 * @param {Source} source
 */
function drawSource(node, source) {
  if (!node) return;
  node.className = `node ${source.kind.toLowerCase()}`;
  fill(
    node,
    html("strong", { title: source.name }, sourceIcon(source), html("span", {}, source.name)),
    html(
      "small",
      {},
      html("span", {}, `${compact(source.records)} written`),
      html("b", {}, rate(live.rate("source", source.name))),
    ),
    sparkline(live.rates("source", source.name)),
  );
}

/**
 * @param {HTMLElement | undefined} node
 * @param {Query} query
 */
function drawQuery(node, query) {
  if (!node) return;
  const state = query.state.toLowerCase();
  const traffic = `${rate(live.rate("in", query.id))} in, ${rate(live.rate("out", query.id))} out`;
  node.className = `node query ${state}`;
  fill(
    node,
    html("strong", { title: query.id }, html("i", { class: `dot ${state}` }), html("span", {}, query.id)),
    html("small", {}, query.state === "RUNNING" ? traffic : state),
    html(
      "small",
      {},
      `lag ${compact(query.lag)}`,
      query.dropped > 0 && html("span", { class: "dropped" }, `${compact(query.dropped)} dropped`),
    ),
  );
}
