import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Starts the binary that `MILLBECK` names, on a port and a directory of its own. */
export async function startServer({ listen = "127.0.0.1:0", variables = {} } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "millbeck-"));
  const flags = ["server", "--listen", listen, "--data-dir", directory];
  const child = spawn(process.env.MILLBECK, flags, {
    env: { ...process.env, ...variables },
    stdio: ["ignore", "inherit", "pipe"],
  });
  const url = await new Promise((resolve, reject) => {
    let listening;
    child.on("error", reject).on("exit", () => reject(new Error("the server has ended")));
    createInterface(child.stderr).on("line", (line) => {
      listening ??= JSON.parse(line).url;
      if (line.includes("taking requests")) resolve(listening);
    });
  });
  return {
    url,
    async run(ksql) {
      const response = await fetch(`${url}/ksql`, { method: "POST", body: JSON.stringify({ ksql }) });
      if (!response.ok) throw new Error(await response.text());
    },
    /** Gives its exit status. */
    async stop() {
      child.kill("SIGTERM");
      const [status] = await once(child, "exit");
      rmSync(directory, { recursive: true });
      return status;
    },
  };
}
