// Real libraries from npm run as programs, plain and minified, and must give Node's answers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { buildSync } from "esbuild";

import { runPrograms } from "./binary.mjs";

const project = (path) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const lock = project("checks/package-lock.json");

/** For each library: its input, and what to do with `lib` and `text`. */
const USES = {
  marked: [project("README.md") + project("docs/javascript.md"), "return [lib.marked.parse(text), lib.marked.lexer(text).length]"],
  lodash: [
    lock,
    `const _ = lib.default, rows = _.map(JSON.parse(text).packages, (row, name) => ({...row, name}));
     return [
       _.chain(rows).groupBy("license").mapValues("length").toPairs().orderBy([1, 0], "desc").value(),
       _.merge({}, ...rows.slice(0, 9)), _.isEqual(_.cloneDeep(rows), rows), _.chunk(_.uniq(_.flatMap(rows, row => _.keys(row))), 3),
       rows.map(row => _.camelCase(row.name)), _.template("<% _.each(rows, row => { %><%- row.name %>;<% }) %>")({rows}),
       _.curry((a, b, c) => [a, b, c])(1)(_, 3)(2), _.omit(rows[3], "integrity"), _.zipObjectDeep(["a.b[1].c"], [1]),
     ]`,
  ],
  "js-yaml": [
    lock,
    `const yaml = lib.dump(JSON.parse(text));
     return [yaml, lib.load(yaml), lib.load("a: &x [1, 0x1f, .5, ~, 'é']\\nb: *x\\nc: >\\n  folded\\n  text\\n")]`,
  ],
  acorn: [project("checks/programs/grammar.mjs"), `return lib.parse(text, {ecmaVersion: "latest", sourceType: "module", locations: true})`],
  papaparse: [
    lock,
    `const rows = Object.entries(JSON.parse(text).packages).map(([name, row]) => ({name, version: row.version, needs: JSON.stringify(row.dependencies, null, 1)}));
     const csv = lib.default.unparse(rows);
     return [csv, lib.default.parse(csv, {header: true, dynamicTyping: true}), lib.default.parse('a;b\\n1;"x\\n2;3;4')]`,
  ],
};

function bundle(name, minify) {
  const contents = `import * as lib from "${name}"; export { lib }`;
  const options = { bundle: true, minify, format: "iife", globalName: "bundled", write: false, logLevel: "error" };
  return buildSync({ ...options, stdin: { contents, resolveDir: import.meta.dirname } }).outputFiles[0].text;
}

for (const [name, [text, use]] of Object.entries(USES)) {
  for (const minify of [false, true]) {
    test(`${name}, ${minify ? "minified" : "plain"}`, async () => {
      const code = `${bundle(name, minify)}
        const {lib} = bundled, text = ${JSON.stringify(text)};
        return JSON.stringify((() => { ${use} })())`;
      const expected = await runInNewContext(`(async function () {${code}\n})()`);
      const [{ result, error }] = runPrograms([code]);
      assert.ifError(error);
      assert.ok(expected.length > 1000);
      assert.equal(result, expected);
    });
  }
}
