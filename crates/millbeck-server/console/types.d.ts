// What the routes under /ui/api send. Cells are text, since JavaScript's numbers would round a BIGINT or a DECIMAL.

type Cell = string | null;

interface Column {
  name: string;
  /** As it must be written in a statement. */
  quotedName: string;
  type: string;
  role: "key" | "value" | "header";
}

interface Source {
  name: string;
  quotedName: string;
  kind: "STREAM" | "TABLE";
  topic: string;
  keyFormat: string;
  valueFormat: string;
  window: string | null;
  timestamp: string | null;
  partitions: number;
  /** The sum of the partitions' ends. */
  records: number;
  columns: Column[];
  statement: string;
}

type QueryState = "STARTING" | "RESTORING" | "RUNNING" | "PAUSED" | "ERROR";

interface Query {
  id: string;
  sql: string;
  state: QueryState;
  sources: string[];
  sink: string | null;
  recordsIn: number;
  recordsOut: number;
  lag: number;
  dropped: number;
}

interface Overview {
  version: string;
  log: string;
  isReadOnly: boolean;
  sources: Source[];
  queries: Query[];
}

interface Store {
  name: string;
  keys: number;
  memoryBytes: number;
  diskBytes: number;
  restored: number;
  toRestore: number;
}

interface TaskTime {
  task: string;
  streamTime: number | null;
  nextClose: number | null;
  heldBy: string | null;
}

interface QueryDetail extends Query {
  plan: string;
  window: { text: string; isFinal: boolean } | null;
  times: TaskTime[];
  stores: Store[];
  drops: { reason: string; count: number }[];
  firstSkipped: string | null;
  warnings: string[];
  errors: { at: number; message: string }[];
  retryAt: number | null;
}

interface Records {
  columns: Column[];
  rows: { cells: Cell[]; isDeletion: boolean; error: string | null }[];
}

interface Vocabulary {
  keywords: string[];
  functions: { name: string; signature: string }[];
}

/** The offsets count UTF-16 units, as JavaScript does. */
interface Problem {
  message: string;
  hint: string | null;
  start: number | null;
  end: number | null;
}

type RunEvent =
  | { event: "columns"; columns: Column[]; isTable: boolean; isLive: boolean }
  | { event: "row"; cells: Cell[]; key: string | null }
  | { event: "deletion"; key: string }
  | { event: "note"; message: string }
  | { event: "problem"; problem: Problem };

/** A page adds itself to `root`, and stops all that it has started when `signal` aborts. */
type Page = (root: HTMLElement, signal: AbortSignal, argument: string) => void;
