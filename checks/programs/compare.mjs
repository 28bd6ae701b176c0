// Runs generated programs on supernova and on Node, and shrinks those on which the two differ.
//
//     node checks/programs/compare.mjs [COUNT] [FIRST_SEED] [MOST_TO_SHOW]

import { runInNewContext } from "node:vm";

import { runPrograms } from "../binary.mjs";
import { complete, generate } from "./grammar.mjs";
import { print, smaller, STYLES } from "./tree.mjs";

/** @import {Style, Tree} from "./tree.mjs" */
/** @typedef {{ours: string, node: string, verdict: "same" | "refused" | "different"}} Comparison */

/** What docs/javascript.md lists as refused. */
const REFUSALS = [/a method's computed name cannot hold/, /this `var` has the name of a parameter/, /a computed key with a default/, /`super` cannot be used in a field/, /a target beside a rest cannot/];
const BATCH = 32;

let unhandled = 0;
process.on("unhandledRejection", () => unhandled++);

/** @param {string} code */
async function inNode(code) {
  const before = unhandled;
  try {
    const result = await runInNewContext(`(async function () {${code}\n})()`);
    await new Promise(setImmediate);
    return unhandled > before ? "exception" : JSON.stringify(result);
  } catch (error) {
    return /** @type {Error} */ (error)?.name === "SyntaxError" ? "syntax" : "exception";
  }
}

/**
 * @param {string[]} programs
 * @returns {Promise<Comparison[]>}
 */
async function compare(programs) {
  const comparisons = [];
  for (const [index, { result, error }] of runPrograms(programs).entries()) {
    const node = await inNode(programs[index]);
    const ours = error ? `${error.code}: ${error.message}` : JSON.stringify(result);
    // Node throws on a string that is too long, where our heap is full first.
    const isSame = error ? error.code.replace("memory", "exception") === node : ours === node;
    const isRefused = error?.code === "syntax" && REFUSALS.some((refusal) => refusal.test(error.message));
    comparisons.push({ ours, node, verdict: /** @type {Comparison["verdict"]} */ (isSame ? "same" : isRefused ? "refused" : "different") });
  }
  return comparisons;
}

/**
 * @param {Tree} tree
 * @param {(tree: Tree) => string} source
 * @param {Comparison} found
 */
async function shrink(tree, source, found) {
  // Candidates that were no good once are seldom good later, so each pass goes on from where the last succeeded.
  for (let skipped = 0, progressed = false; ; ) {
    const candidates = [];
    let index = 0;
    for (const candidate of smaller(tree)) {
      if (index++ >= skipped && candidates.push(candidate) === BATCH / 4) break;
    }
    if (candidates.length === 0 && !progressed) return { tree, found };
    if (candidates.length === 0) {
      [skipped, progressed] = [0, false];
      continue;
    }
    const outcomes = await compare(candidates.map(source));
    const better = outcomes.findIndex((outcome) => outcome.verdict === "different" && (outcome.node === "syntax") === (found.node === "syntax"));
    skipped += better < 0 ? candidates.length : better;
    if (better >= 0) [tree, found, progressed] = [candidates[better], outcomes[better], true];
  }
}

/**
 * @param {number} first
 * @param {number} count
 * @param {number} mostToShow It stops after this many differences.
 */
async function sweep(first, count, mostToShow) {
  const totals = { same: 0, refused: 0, different: 0, invalid: 0 };
  const reports = [];
  for (let start = first; start < first + count && reports.length < mostToShow; start += BATCH) {
    const cases = Array.from({ length: Math.min(BATCH, first + count - start) }, (_, index) => {
      const seed = start + index;
      const { tree, isStrict } = generate(seed);
      const style = STYLES[seed % STYLES.length];
      return { seed, tree, style, isStrict, source: (/** @type {Tree} */ it) => complete(print(it, style), isStrict) };
    });
    for (const [index, outcome] of (await compare(cases.map(({ tree, source }) => source(tree)))).entries()) {
      totals[outcome.verdict === "same" && outcome.node === "syntax" ? "invalid" : outcome.verdict]++;
      if (outcome.verdict !== "different" || reports.length >= mostToShow) continue;
      const { seed, style, isStrict, source } = cases[index];
      const { tree, found } = await shrink(cases[index].tree, source, outcome);
      const body = print(tree, style).replaceAll(/\s*\n\s*/g, "\n");
      reports.push(`seed ${seed}${isStrict ? ", strict" : ""}:\n${body}\n  Node: ${found.node.slice(0, 600)}\n  ours: ${found.ours.slice(0, 600)}`);
    }
  }
  return { totals, reports };
}

if (import.meta.filename === process.argv[1]) {
  const [count = 100_000, first = Date.now(), mostToShow = 5] = process.argv.slice(2).map(Number);
  const { totals, reports } = await sweep(first, count, mostToShow);
  console.log([...reports, `from seed ${first}: ${JSON.stringify(totals)}`].join("\n\n"));
  process.exitCode = reports.length > 0 ? 1 : 0;
}
