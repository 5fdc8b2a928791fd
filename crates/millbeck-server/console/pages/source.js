import * as api from "../api.js";
import { fill, html } from "../dom.js";
import { count, rate } from "../format.js";
import * as live from "../live.js";
import {
  callout,
  card,
  columnHeadings,
  editorAddress,
  figure,
  listing,
  queryAddress,
  quiet,
  sparkline,
  valueCell,
} from "../parts.js";
import { learnVocabulary, sqlBlock } from "../sql/tokens.js";

const POLL_MS = 2000;

/** @type {Page} */
export function sourcePage(root, signal, name) {
  const header = html("header", {}, html("h1", {}, name));
  const figures = html("div", { class: "figures" });
  const definition = html("div", { class: "columns" });
  const records = html("div", { class: "grid" });

  /** @param {Overview} overview */
  function draw({ sources, queries }) {
    const source = sources.find((candidate) => candidate.name === name);
    if (!source) return;
    const kind = source.kind.toLowerCase();
    const watch = editorAddress(`SELECT * FROM ${source.quotedName} EMIT CHANGES;`);
    fill(
      header,
      html(
        "h1",
        {},
        name,
        html(
          "span",
          { class: `badge ${kind}` },
          source.window === null ? kind : `${source.window.toLowerCase()} ${kind}`,
        ),
      ),
      html("a", { class: "button primary", href: watch }, "Query"),
    );
    fill(
      figures,
      figure(
        `Written · ${count(source.records)} so far`,
        rate(live.rate("source", name)),
        sparkline(live.rates("source", name)),
      ),
      figure("Topic", source.topic),
      figure("Partitions", count(source.partitions)),
      figure("Key and value formats", `${source.keyFormat}, ${source.valueFormat}`),
    );
    fill(
      definition,
      card("Schema", schemaOf(source)),
      card(
        "Statement",
        sqlBlock(source.statement),
        queryLinks(
          "Written by",
          queries.filter(({ sink }) => sink === name),
        ),
        queryLinks(
          "Read by",
          queries.filter((query) => query.sources.includes(name)),
        ),
      ),
    );
  }

  const refresh = () =>
    api.newestRecords(name).then(
      (newest) => fill(records, newest.rows.length > 0 ? tableOf(newest) : quiet("It has no records yet.")),
      (error) => fill(records, callout("error", api.messageOf(error))),
    );

  root.append(
    header,
    figures,
    html("section", { class: "card result" }, html("header", {}, html("h2", {}, "Newest records")), records),
    definition,
  );
  void learnVocabulary().then(() => signal.aborted || live.watch(draw, signal));
  void api.repeat(refresh, POLL_MS, signal);
}

/** @param {Source} source */
function schemaOf({ columns, timestamp }) {
  const rows = columns.map(({ name, type, role }) => [
    name,
    html("code", {}, type),
    role !== "value"
      ? html("span", { class: "badge" }, role)
      : name === timestamp && html("span", { class: "badge" }, "time"),
  ]);
  return listing(["Column", "Type", ""], rows);
}

/**
 * @param {string} label
 * @param {Query[]} queries
 */
function queryLinks(label, queries) {
  return (
    queries.length > 0 &&
    html("p", { class: "links" }, label, ...queries.map(({ id }) => html("a", { href: queryAddress(id) }, id)))
  );
}

/** @param {Records} records */
function tableOf({ columns, rows }) {
  const lines = rows.map(({ cells, isDeletion, error }) =>
    html(
      "tr",
      { class: isDeletion ? "deletion" : null, title: isDeletion ? "A deletion" : null },
      ...cells.map((cell, index) => valueCell(columns[index], cell)),
      error !== null && html("td", { class: "unreadable", colspan: columns.length - cells.length }, error),
    ),
  );
  return html("table", {}, columnHeadings(columns), html("tbody", {}, ...lines));
}
