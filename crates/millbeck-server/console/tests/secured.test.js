// A server with TLS and users, set up as a container would be.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { startServer } from "./server.js";

const folder = mkdtempSync(join(tmpdir(), "millbeck-"));
const path = (name) => join(folder, name);
const run = (program, words, input) => spawnSync(program, words, { cwd: folder, input, encoding: "utf8" });
const millbeck = (words, input) => run(process.env.MILLBECK, words, input);

let server, token;

before(async () => {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out trust.pem
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE`;
  assert.equal(run("openssl", request.split(/\s+/)).status, 0);
  writeFileSync(path("server.pem"), `${readFileSync(path("key.pem"))}${readFileSync(path("trust.pem"))}`);
  writeFileSync(path("client.properties"), "ssl.truststore.type=PEM\nssl.truststore.location=trust.pem\n");

  const [admin, viewer] = [
    millbeck(["user", "admin"], "sesame\n"),
    millbeck("user viewer --read-only --token".split(" ")),
  ];
  token = viewer.stderr.match(/token: (\S+)/)[1];
  writeFileSync(path("users"), admin.stdout + viewer.stdout);
  const variables = {
    KSQL_KSQL_SERVICE_ID: "payments_",
    KSQL_MILLBECK_USERS_FILE: path("users"),
    KSQL_SSL_KEYSTORE_TYPE: "PEM",
    KSQL_SSL_KEYSTORE_LOCATION: path("server.pem"),
    KSQL_HEAP_OPTS: "-Xmx3g",
  };
  server = await startServer({ listen: "https://127.0.0.1:0", variables });
});

after(async () => {
  assert.equal(await server.stop(), 0);
  rmSync(folder, { recursive: true });
});

test("curl is given HTTP/2, and answered only with a password", () => {
  const flags = ["-sS", "--noproxy", "*", "--cacert", "trust.pem", "-w", " %{http_version} %{http_code}"];
  const info = (...more) => run("curl", [...flags, ...more, `${server.url}/info`]).stdout;
  assert.match(info("-u", "admin:sesame"), /"ksqlServiceId":"payments_".* 2 200$/);
  assert.match(info("-u", "admin:barley"), / 401$/);
});

test("a script runs as its user may, on a server that it trusts", () => {
  const script = (sql, ...flags) => millbeck(["run", "--server", server.url, "--format", "csv", "-e", sql, ...flags]);
  const trusting = ["--config-file", "client.properties"];
  const created = script(
    "CREATE STREAM s (n INT); INSERT INTO s VALUES (7);",
    ...trusting,
    "-u",
    "admin",
    "-p",
    "sesame",
  );
  assert.equal(created.status, 0, created.stderr);
  assert.equal(script("SELECT * FROM s;", ...trusting, "-t", token).stdout, "N\n7\n");
  assert.match(script("DROP STREAM s;", ...trusting, "-t", token).stderr, /read-only|only read/);
  assert.match(script("SHOW STREAMS;", "-t", token).stderr, /certificate/);
});
