import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { connect } from "./client.mjs";

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

test("the example in docs/tools.md feeds one real server from another, and returns an image", async (t) => {
  const { call } = await connect(t, (base) => ({
    mcpServers: {
      everything: { command: local("node_modules/.bin/mcp-server-everything") },
      memory: { command: local("node_modules/.bin/mcp-server-memory"), env: { MEMORY_FILE_PATH: join(base, "memory.jsonl") } },
    },
  }));
  const [, code, shown] = readFileSync(local("../docs/tools.md"), "utf8").match(/```js servers\n(.*?)```\n\n```text\n(.*?)\n```/s);

  const { content } = await call({ code });
  assert.equal(content[0].text, shown);
  assert.deepEqual([content[1].type, content[1].mimeType], ["image", "image/png"]);

  const help = await call({ code: 'read("help://tools/memory/create_entities")' });
  assert.match(help.content[0].text, /entities: Array<\{name: string/);
});
