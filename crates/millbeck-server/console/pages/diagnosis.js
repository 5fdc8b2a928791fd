// The answer to "why is there no output?", from a query's figures.

import { count, counted, duration, instant } from "../format.js";

/** @typedef {{tone: "info" | "good" | "warning" | "error", title: string, text: string}} Finding */

/** @type {Record<string, string | undefined>} */
export const DROP_CAUSES = {
  late: "Its window had closed. A longer GRACE PERIOD would keep it.",
  "null key": "It had no key, where a join, a grouping or a table needs one.",
  "null value": "It had no value.",
  "no match": "An inner join found no row for it. A LEFT JOIN would keep it.",
  undecodable: "It is not in the format that the source declares.",
  "bad timestamp": "Its time was missing, unreadable or negative.",
  "no window": "Its time lies in no window.",
  failed: "An expression failed on it.",
  undeliverable: "It could not be written to the sink.",
};

/**
 * @param {QueryDetail} query
 * @param {{in: number, out: number}} rates
 * @returns {Finding}
 */
export function diagnose(query, rates) {
  return unlessRunning(query) ?? (rates.out > 0 ? flowing(query) : silent(query, rates.in));
}

/**
 * @param {QueryDetail} query
 * @returns {Finding | null}
 */
function unlessRunning({ state, errors, retryAt, stores, lag }) {
  switch (state) {
    case "ERROR": {
      const retry = retryAt === null ? "" : ` It is tried again in ${duration(Math.max(retryAt - Date.now(), 1000))}.`;
      return { tone: "error", title: `It has failed.${retry}`, text: errors.at(-1)?.message ?? "" };
    }
    case "PAUSED":
      return { tone: "warning", title: "It is paused.", text: `Waiting for it: ${counted(lag, "record")}.` };
    case "RESTORING": {
      const left = stores.reduce((sum, store) => sum + store.toRestore, 0);
      return { tone: "info", title: "It is restoring its state.", text: `Left to replay: ${counted(left, "record")}.` };
    }
    case "STARTING":
      return { tone: "info", title: "It is starting.", text: "It is waiting to be given its partitions." };
    default:
      return null;
  }
}

/**
 * @param {QueryDetail} query
 * @returns {Finding}
 */
function flowing({ lag }) {
  return {
    tone: "good",
    title: "Results are flowing.",
    text: lag > 0 ? `It is ${counted(lag, "record")} behind.` : "It has caught up with its input.",
  };
}

/**
 * @param {QueryDetail} query
 * @param {number} inputRate
 * @returns {Finding}
 */
function silent({ recordsIn, recordsOut, dropped, drops, window, times, sources }, inputRate) {
  const inputs = sources.join(" or ");
  if (recordsIn === 0) {
    const text = `Nothing has been written to ${inputs} since it started. A new query reads a stream from its end, unless 'auto.offset.reset' is 'earliest'.`;
    return { tone: "info", title: "It has had no input.", text };
  }
  const [commonest] = drops.toSorted((a, b) => b.count - a.count);
  if (dropped * 2 > recordsIn && commonest) {
    const text = `${count(commonest.count)} as ${commonest.reason}. ${DROP_CAUSES[commonest.reason] ?? ""}`;
    return { tone: "warning", title: "Most of its input is dropped.", text };
  }
  if (window?.isFinal) return awaitingClose(times);
  if (inputRate === 0 && recordsOut > 0)
    return { tone: "good", title: "It has caught up.", text: `Nothing new is arriving in ${inputs}.` };
  return {
    tone: "info",
    title: "Its input gives no result.",
    text: "No new record passes its WHERE or HAVING, finds a match in a join, or changes a row.",
  };
}

/**
 * @param {TaskTime[]} times
 * @returns {Finding}
 */
function awaitingClose(times) {
  const title = "With EMIT FINAL, a result comes only when its window closes.";
  const gaps = times.flatMap(({ streamTime, nextClose, heldBy }) =>
    streamTime === null || nextClose === null ? [] : [{ nextClose, gap: nextClose - streamTime, heldBy }],
  );
  const [nearest] = gaps.toSorted((a, b) => a.gap - b.gap);
  if (!nearest) return { tone: "info", title, text: "No window is open." };
  const held =
    nearest.heldBy === null ? "" : ` Time is being held back for ${nearest.heldBy}, which is further behind.`;
  const text = `The next closes when a record arrives that is stamped ${instant(nearest.nextClose)} or later, which is ${duration(nearest.gap)} past the stream time. The wall clock closes no window.${held}`;
  return { tone: "info", title, text };
}
