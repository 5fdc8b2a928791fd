// Clients that were written for ksqlDB: each creates, inserts, pulls and pushes.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual, promisify } from "node:util";

import KsqldbClient from "ksqldb-client";

import { startServer } from "./server.js";

const execute = promisify(execFile);
const FROM_START = { "auto.offset.reset": "earliest" };
const definitions = (name) => `CREATE STREAM ${name} (cab STRING KEY, km INT);
  CREATE TABLE ${name}_totals AS SELECT cab, SUM(km) AS km FROM ${name} GROUP BY cab;`;

let server;
before(async () => (server = await startServer()));
after(async () => assert.equal(await server.stop(), 0));

async function becomes(read, expected) {
  for (let tries = 0; tries < 300 && !isDeepStrictEqual(await read(), expected); tries++) await sleep(100);
  assert.deepEqual(await read(), expected);
}

test("ksqldb-client, from npm", async (context) => {
  const client = new KsqldbClient({ host: "http://127.0.0.1", port: new URL(server.url).port });
  await client.connect();
  context.after(() => client.disconnect());
  for (const statement of definitions("node").split("\n")) {
    assert.equal((await client.executeStatement(statement)).status, 200);
  }
  assert.equal((await client.insertInto("node", { cab: "c7", km: 2 })).status, 200);
  const pull = async () => (await client.query("SELECT * FROM node_totals WHERE cab = 'c7';")).data.rows;
  await becomes(pull, [{ CAB: "c7", KM: 2 }]);

  const pushed = [];
  await client.streamQuery("SELECT * FROM node_totals EMIT CHANGES LIMIT 1;", ({ rows }) =>
    pushed.push(...(rows ?? [])),
  );
  assert.deepEqual(pushed, [{ CAB: "c7", KM: 2 }]);
});

test("ksqldb, from PyPI", async () => {
  const script = new URL("client.py", import.meta.url).pathname;
  const { stdout } = await execute(process.env.PYTHON, ["-B", script, server.url, definitions("python")]);
  assert.deepEqual(JSON.parse(stdout), { pulled: [["c7", 2]], pushed: [["c7", 2]] });
});

for (const [name, protocol] of [
  ["old", "--http1.1"],
  ["new", "--http2-prior-knowledge"],
]) {
  test(`curl ${protocol}`, async () => {
    async function curl(path, ...lines) {
      const body = lines.map((line) => JSON.stringify(line)).join("\n");
      const { stdout } = await execute("curl", [
        "-sSf",
        "--noproxy",
        "*",
        protocol,
        "--data-binary",
        body,
        server.url + path,
      ]);
      return stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    }
    const rows = async (sql) => (await curl("/query-stream", { sql, properties: FROM_START })).slice(1);
    await curl("/ksql", { ksql: definitions(name) });
    assert.deepEqual(await curl("/inserts-stream", { target: name }, { cab: "c7", km: 2 }), [{ status: "ok", seq: 0 }]);
    await becomes(() => rows(`SELECT * FROM ${name}_totals;`), [["c7", 2]]);
    assert.deepEqual(await rows(`SELECT * FROM ${name} EMIT CHANGES LIMIT 1;`), [["c7", 2]]);
  });
}
