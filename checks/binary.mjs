import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The executable under test. */
export const binary = process.env.SUPERNOVA ?? fileURLToPath(new URL("../target/debug/supernova", import.meta.url));

/**
 * Runs programs of any size as one batch, in an empty workspace.
 * @param {string[]} programs
 * @returns {{result?: unknown, error?: {code: string, message: string}}[]}
 */
export function runPrograms(programs) {
  const root = mkdtempSync(join(tmpdir(), "supernova-programs-"));
  const input = JSON.stringify({ programs: programs.map((code) => ({ code })), parallel: true });
  writeFileSync(join(root, "config.json"), JSON.stringify({ maxCodeChars: 4_000_000 }));
  const args = ["run", "--json", "--root", root, "--config", join(root, "config.json")];
  const run = spawnSync(binary, args, { input, env: { XDG_STATE_HOME: root }, maxBuffer: 1 << 28 });
  rmSync(root, { recursive: true });
  return JSON.parse(run.stdout.toString()).programs;
}
