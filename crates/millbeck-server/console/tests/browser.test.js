import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, afterEach, before, test } from "node:test";

import { chromium } from "playwright-core";

import { startServer } from "./server.js";

const MARKUP = "<img id=injected src=x onerror=alert(1)>";
const COLUMN = "<b id=injected>km</b>";
const FLAGS = ["--no-sandbox", "--disable-gpu", "--disable-background-networking", "--disable-component-update"];

let server, browser, page;
const faults = [];

before(async () => {
  server = await startServer();
  await server.run(`
    CREATE STREAM trips (cab STRING KEY, \`${COLUMN}\` INT);
    CREATE TABLE totals AS SELECT cab, SUM(\`${COLUMN}\`) AS total FROM trips GROUP BY cab;
    INSERT INTO trips VALUES ('${MARKUP}', 2), ('c7', 1);`);
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: FLAGS });
  page = await browser.newPage();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(server.url) || faults.push(`loaded ${request.url()}`));
});

afterEach(async () => {
  assert.equal(await page.locator("#injected").count(), 0);
  assert.deepEqual(faults, []);
});

after(async () => {
  await browser?.close();
  assert.equal(await server.stop(), 0);
});

const open = (address) => page.goto(`${server.url}/ui/#/${address}`);
const shows = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

test("the flow leads to a query, which says why it is quiet", async () => {
  await open("");
  await shows(".node", "TRIPS");
  await page.locator(".node.query", { hasText: "CTAS_TOTALS" }).click();
  await shows(".callout", "It has caught up.");
  await shows(".code", COLUMN);
  await page.getByRole("button", { name: "Pause" }).click();
  await shows(".callout", "It is paused.");
  await page.getByRole("button", { name: "Resume" }).click();
  await shows(".badge", "running");
});

test("markup in a record and in a column's name stays text", async () => {
  await open("source/TRIPS");
  await shows(".grid td", MARKUP);
  await shows(".grid th", COLUMN);
});

test("a table's rows update where they stand, and can be charted", async () => {
  await open(`editor/${encodeURIComponent("SELECT * FROM totals EMIT CHANGES;")}`);
  await page.getByRole("button", { name: "Run" }).click();
  await shows(".status", "2 rows");
  await server.run(`INSERT INTO trips VALUES ('${MARKUP}', 40);`);
  await shows(".grid td", "42");
  assert.deepEqual(await page.locator(".grid td").allTextContents(), [MARKUP, "42", "c7", "1"]);
  await page.getByRole("tab", { name: "Chart" }).click();
  await shows(".bars span", MARKUP);
});

test("the editor completes names, and marks an error that holds markup", async () => {
  await open("editor");
  const field = page.getByLabel("SQL");
  await field.fill("SELECT `<u id=injected>` FROM ");
  await field.pressSequentially("tot");
  await field.press("Tab");
  assert.equal(await field.inputValue(), "SELECT `<u id=injected>` FROM TOTALS");
  await shows(".problems", "has no column `<u id=injected>`");
  assert.deepEqual(await page.locator(".wrong").allTextContents(), ["`<u id=injected>`"]);
});

test("a dropped file becomes a stream", async () => {
  await open("");
  const dataTransfer = await page.evaluateHandle((markup) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([`city,note\nBern,${markup}\n`], "my cities.csv"));
    return transfer;
  }, MARKUP);
  await page.dispatchEvent("body", "drop", { dataTransfer });
  await page.getByRole("button", { name: "Create stream" }).click();
  await shows("dialog", "Loaded 1 row into MY_CITIES.");
  await shows(".grid td", MARKUP);
});

/** All that a WebSocket query gives a page, and then the code that it closes with. */
const overWebSocket = (from, ksql) =>
  from.evaluate(
    (url) =>
      new Promise((resolve) => {
        const [socket, heard] = [new WebSocket(url), []];
        socket.onmessage = ({ data }) => heard.push(JSON.parse(data));
        socket.onclose = ({ code }) => resolve([...heard, code]);
      }),
    `${server.url.replace("http", "ws")}/ws/query?request=${encodeURIComponent(JSON.stringify({ ksql }))}`,
  );

test("a WebSocket carries a query", async () => {
  await open("");
  const [fields, ...rest] = await overWebSocket(page, "SELECT * FROM totals WHERE cab = 'c7';");
  assert.equal(fields[1].name, "TOTAL");
  assert.deepEqual(rest, [{ row: { columns: ["c7", 1] } }, { error: "done" }, 1000]);
  assert.equal((await overWebSocket(page, "SELECT * FROM nowhere;")).pop(), 1003);
});

test("a page of another origin runs nothing", async (context) => {
  // As text/plain, the field's name and value join up into JSON.
  const form = `<form method=post enctype=text/plain action="${server.url}/ksql">
    <input name='{"ksql": "DROP TABLE totals;", "": "' value='"}'><button>Send</button></form>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(form));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const stranger = await browser.newPage();
  context.after(() => stranger.close().then(() => site.close()));
  await stranger.goto(`http://127.0.0.1:${site.address().port}`);

  assert.deepEqual(await overWebSocket(stranger, "SELECT * FROM totals;"), [1006]);
  const [reply] = await Promise.all([stranger.waitForResponse("**/ksql"), stranger.click("button")]);
  assert.equal(reply.status(), 403);
  await server.run("DESCRIBE totals;");
});
