// A quick run of the generated programs. docs/javascript.md has the command for a long one.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

test("generated programs give Node's answers", () => {
  // In a process of its own, because it counts unhandled rejections, which would fail a test.
  const compare = fileURLToPath(new URL("programs/compare.mjs", import.meta.url));
  const { status, stdout, stderr } = spawnSync(process.execPath, [compare, "1000", "1"], { encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  assert.ok(Number(/"same":(\d+)/.exec(stdout)[1]) > 900, stdout);
});
