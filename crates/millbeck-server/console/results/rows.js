// The rows of one result. A table's row is replaced where it stands; a stream's rows are appended.

/** A query may run for days, so only the newest are kept. */
const MOST_ROWS = 1000;

export class Rows {
  /** @type {Map<string | number, Cell[]>} */
  kept = new Map();
  received = 0;
  hasForgotten = false;

  /** @param {Column[]} columns */
  constructor(columns) {
    this.columns = columns;
  }

  /**
   * @param {string | null} key
   * @param {Cell[]} cells
   */
  put(key, cells) {
    this.kept.set(key ?? this.received, cells);
    this.received += 1;
    if (this.kept.size <= MOST_ROWS) return;
    const [oldest] = this.kept.keys();
    this.kept.delete(oldest);
    this.hasForgotten = true;
  }

  /** @param {string} key */
  remove(key) {
    this.kept.delete(key);
    this.received += 1;
  }
}
