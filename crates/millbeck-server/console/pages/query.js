import * as api from "../api.js";
import { fill, html } from "../dom.js";
import { bytes, count, duration, instant, rate } from "../format.js";
import * as live from "../live.js";
import { callout, card, figure, listing, quiet, sourceAddress, sparkline, stateBadge } from "../parts.js";
import { learnVocabulary, sqlBlock } from "../sql/tokens.js";
import { DROP_CAUSES, diagnose } from "./diagnosis.js";

const POLL_MS = 1000;

/** @type {Page} */
export function queryPage(root, signal, id) {
  const [title, actions] = [html("h1", {}, id), html("div", { class: "actions" })];
  const [failure, verdict] = [html("div"), html("div")];
  const figures = html("div", { class: "figures" });
  const [definition, health] = [html("div", { class: "stack" }), html("div", { class: "stack" })];

  /** @param {string} verb */
  async function command(verb) {
    fill(failure);
    try {
      for await (const events of api.run(`${verb} \`${id.replaceAll("`", "``")}\`;`)) {
        for (const event of events) if (event.event === "problem") throw new Error(event.problem.message);
      }
    } catch (error) {
      fill(failure, callout("error", api.messageOf(error)));
    }
    await refresh();
  }

  async function refresh() {
    try {
      const [query] = await Promise.all([api.query(id), learnVocabulary()]);
      const { tone, title: headline, text } = diagnose(query, { in: live.rate("in", id), out: live.rate("out", id) });
      const verb = query.state === "PAUSED" ? "Resume" : "Pause";
      fill(title, id, stateBadge(query.state));
      fill(actions, !live.current()?.isReadOnly && html("button", { click: () => command(verb) }, verb));
      fill(verdict, callout(tone, html("strong", {}, headline), html("p", {}, text)));
      fill(figures, ...figuresOf(query));
      fill(
        definition,
        card("Statement", sqlBlock(query.sql), route(query)),
        card("Operators", html("pre", { class: "code plan" }, query.plan)),
      );
      fill(health, timeCard(query), dropCard(query), storeCard(query), errorCard(query));
    } catch (error) {
      fill(verdict, callout("error", api.messageOf(error)));
    }
  }

  root.append(
    html("header", {}, title, actions),
    failure,
    verdict,
    figures,
    html("div", { class: "columns" }, definition, health),
  );
  void api.repeat(refresh, POLL_MS, signal);
}

/** @param {QueryDetail} query */
function figuresOf({ id, recordsIn, recordsOut, lag, dropped }) {
  return [
    figure(`In · ${count(recordsIn)} so far`, rate(live.rate("in", id)), sparkline(live.rates("in", id))),
    figure(`Out · ${count(recordsOut)} so far`, rate(live.rate("out", id)), sparkline(live.rates("out", id))),
    figure("Lag", count(lag)),
    figure("Dropped", count(dropped)),
  ];
}

/** @param {QueryDetail} query */
function route({ sources, sink }) {
  /** @param {string} name */
  const link = (name) => html("a", { href: sourceAddress(name) }, name);
  return html(
    "p",
    { class: "links" },
    "Reads",
    ...sources.map(link),
    ...(sink === null ? [] : ["and writes", link(sink)]),
  );
}

/** @param {QueryDetail} query */
function timeCard({ window, times }) {
  if (window === null) return null;
  const rows = times.map(({ task, streamTime, nextClose, heldBy }) => [
    task,
    html(
      "span",
      {},
      streamTime === null ? "no record yet" : instant(streamTime),
      heldBy !== null && html("small", {}, `held for ${heldBy}`),
    ),
    nextClose === null || streamTime === null
      ? "none is open"
      : html(
          "span",
          {},
          instant(nextClose),
          html("small", {}, `${duration(nextClose - streamTime)} of stream time away`),
        ),
  ]);
  return card("Windows", quiet(window.text), listing(["Task", "Stream time", "Next window closes"], rows));
}

/** @param {QueryDetail} query */
function dropCard({ drops, firstSkipped }) {
  const rows = drops.map((drop) => [
    html("span", {}, drop.reason, html("small", {}, DROP_CAUSES[drop.reason] ?? "")),
    count(drop.count),
  ]);
  return card(
    "Drops",
    rows.length > 0 ? listing(["Reason", " Records"], rows) : quiet("No record has been dropped."),
    firstSkipped !== null && callout("warning", `The first that was skipped: ${firstSkipped}`),
  );
}

/** @param {QueryDetail} query */
function storeCard({ stores }) {
  const rows = stores.map(({ name, keys, memoryBytes, diskBytes, restored, toRestore }) => [
    name,
    count(keys),
    bytes(memoryBytes),
    bytes(diskBytes),
    toRestore > 0
      ? html("progress", { value: restored, max: restored + toRestore, title: `${count(toRestore)} left` })
      : "ready",
  ]);
  return card(
    "State",
    rows.length > 0
      ? listing(["Store", " Rows", " In memory", " On disk", " Restore"], rows)
      : quiet("It keeps no state."),
  );
}

/** @param {QueryDetail} query */
function errorCard({ errors, warnings }) {
  return card(
    "Errors",
    errors.length + warnings.length === 0 && quiet("It has had none."),
    ...errors
      .toReversed()
      .map(({ at, message }) => callout("error", html("strong", {}, instant(at)), html("p", {}, message))),
    ...warnings.map((warning) => callout("warning", warning)),
  );
}
