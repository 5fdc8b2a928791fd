// Figures as people read them.

const GROUPED = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => GROUPED.format(value);

/** @param {number} value */
export const compact = (value) => COMPACT.format(value);

/** @param {number} perSecond */
export const rate = (perSecond) =>
  `${compact(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;

/**
 * @param {number} value
 * @param {string} one
 * @param {string} [many]
 */
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${(value / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** @param {number} epochMs */
export function instant(epochMs) {
  const date = new Date(epochMs);
  return Number.isNaN(date.getTime())
    ? `${epochMs} ms`
    : `${date
        .toISOString()
        .replace("T", " ")
        .replace(/\.\d+Z/, "")} UTC`;
}

/**
 * In its two largest units.
 * @param {number} ms
 */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  /** @type {[number, string][]} */
  const parts = [
    [Math.floor(ms / 86_400_000), "d"],
    [Math.floor(ms / 3_600_000) % 24, "h"],
    [Math.floor(ms / 60_000) % 60, "min"],
    [Math.floor(ms / 1000) % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount > 0);
  return parts
    .slice(first, first + 2)
    .filter(([amount]) => amount > 0)
    .map((part) => part.join(" "))
    .join(" ");
}

/** @param {Column} column */
export const isNumeric = (column) => /^(INT|BIGINT|DOUBLE|DECIMAL)/.test(column.type);
