// The catalogue and its figures, fetched every second for all pages. Rates are worked out here.

import * as api from "./api.js";

const POLL_MS = 1000;
const SAMPLES = 60;
/** Counts move only at commits, so a rate over one sample would jump about. */
const SMOOTHING_SAMPLES = 3;

/** @type {Overview | null} */
let latest = null;
/** @type {Map<string, {at: number, total: number}[]>} */
let histories = new Map();
const changes = new EventTarget();

export const current = () => latest;

/**
 * Shows each new overview to `draw`, beginning with the one at hand.
 * @param {(overview: Overview) => void} draw
 * @param {AbortSignal} [signal]
 */
export function watch(draw, signal) {
  const drawLatest = () => latest && draw(latest);
  changes.addEventListener("change", drawLatest, { signal });
  drawLatest();
}

/** @param {(failure: string | null) => void} tell Hears whether the server answered. */
export function start(tell) {
  const poll = () =>
    refresh().then(
      () => tell(null),
      (error) => tell(api.messageOf(error)),
    );
  void api.repeat(poll, POLL_MS);
}

export async function refresh() {
  latest = await api.overview();
  const at = performance.now();
  /** @type {[string, number][]} */
  const totals = [];
  for (const source of latest.sources) totals.push([`source ${source.name}`, source.records]);
  for (const query of latest.queries)
    totals.push([`in ${query.id}`, query.recordsIn], [`out ${query.id}`, query.recordsOut]);
  histories = new Map(
    totals.map(([key, total]) => [key, [...(histories.get(key) ?? []).slice(-SAMPLES), { at, total }]]),
  );
  changes.dispatchEvent(new Event("change"));
}

/**
 * Records a second over the last minute, oldest first.
 * @param {"source" | "in" | "out"} figure
 * @param {string} name
 */
export function rates(figure, name) {
  const history = histories.get(`${figure} ${name}`) ?? [];
  return history.slice(1).map((sample, index) => {
    const earlier = history[Math.max(index + 1 - SMOOTHING_SAMPLES, 0)];
    // A query that starts again counts from zero.
    return Math.max(((sample.total - earlier.total) * 1000) / Math.max(sample.at - earlier.at, 1), 0);
  });
}

/**
 * @param {"source" | "in" | "out"} figure
 * @param {string} name
 */
export const rate = (figure, name) => rates(figure, name).at(-1) ?? 0;
