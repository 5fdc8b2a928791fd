// The server's routes for the console. Paths are relative, so that it works behind a proxy.

/** @returns {Promise<Overview>} */
export const overview = () => json("overview");

/** @returns {Promise<Vocabulary>} */
export const vocabulary = () => json("vocabulary");

/**
 * @param {string} id
 * @returns {Promise<QueryDetail>}
 */
export const query = (id) => json(`query?${new URLSearchParams({ id })}`);

/**
 * @param {string} source
 * @returns {Promise<Records>}
 */
export const newestRecords = (source) => json(`records?${new URLSearchParams({ source })}`);

/**
 * @param {string} sql
 * @returns {Promise<Problem[]>}
 */
export const check = (sql) => json("check", { method: "POST", body: JSON.stringify({ sql }) });

/**
 * Makes a stream of a file.
 * @param {File} file
 * @param {string} name
 * @returns {Promise<{source: string, notes: string[]}>}
 */
export const upload = (file, name) => json(`upload?${new URLSearchParams({ name })}`, { method: "POST", body: file });

/**
 * Runs statements, and yields what happens in the groups in which it arrives.
 * @param {string} sql
 * @param {{fromStart?: boolean, signal?: AbortSignal}} options
 * @returns {AsyncGenerator<RunEvent[]>}
 */
export async function* run(sql, { fromStart = true, signal } = {}) {
  const response = await send("run", { method: "POST", body: JSON.stringify({ sql, fromStart }), signal });
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

/**
 * Calls `step` now, and again a while after each call has ended, for as long as the page is in view.
 * @param {() => Promise<void>} step
 * @param {number} pauseMs
 * @param {AbortSignal} [signal]
 */
export async function repeat(step, pauseMs, signal) {
  for (let isFirst = true; !signal?.aborted; isFirst = false) {
    if (isFirst || !document.hidden) await step();
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {RequestInit} [request]
 */
async function json(path, request) {
  return (await send(path, request)).json();
}

/**
 * @param {string} path
 * @param {RequestInit} [request]
 */
async function send(path, request) {
  // A page that was opened with a password in its address may not fetch relative to that.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), request);
  if (response.ok) return response;
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Error(isJson ? (await response.json()).message : `${response.status} ${response.statusText}`);
}
