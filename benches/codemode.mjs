// Runs programs in pi-codemode, with a `read` like supernova's. Each line in is a program as a JSON string,
// and each line out is its result.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { CodemodeSandbox } from "@earendil-works/pi-codemode";

const read = (path) => (Array.isArray(path) ? Promise.all(path.map(read)) : readFile(path, "utf8"));
const sandbox = new CodemodeSandbox({ timeoutMs: 10_000, globals: [{ name: "read", execute: read }] });

for await (const line of createInterface({ input: process.stdin })) {
  const { ok, value, error } = await sandbox.execute(JSON.parse(line));
  console.log(JSON.stringify(ok ? { value } : { error: `${error.kind}: ${error.message}` }));
}
await sandbox.close();
