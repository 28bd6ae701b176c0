/** @import {Dice} from "./dice.mjs" */

const ATOMS = ["a", "b", "c", ",", "\\n", ".", "\\w", "\\d", "\\s", "\\S", "[a-c]", "[^a]", "[^,\\n]", "é", "A", "1"];
const REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,2}?"];
const LETTERS = ["a", "a", "b", "b", "c", ",", "\\n", "1", "A", "é", "\\t", "→", "😀"];

/**
 * @param {Dice} dice
 * @param {number} depth
 * @returns {string}
 */
function pattern(dice, depth) {
  const repeat = () => (dice.chance(50) ? dice.pick(REPEATS) : "");
  const term = () =>
    dice.choose([
      [10, () => dice.pick(ATOMS) + repeat()],
      [depth > 0 && 7, () => `(${dice.pick(["", "", "?:"])}${pattern(dice, depth - 1)})${repeat()}`],
      [depth > 0 && 1, () => `(${dice.pick(["?=", "?!", "?<=", "?<!"])}${pattern(dice, depth - 1)})`],
      [1, () => dice.pick(["^", "$", "\\b"])],
    ]);
  return dice.several(1, dice.chance(30) ? 2 : 1, () => dice.several(1, 3, term).join("")).join("|");
}

/** @param {Dice} dice */
export function regex(dice) {
  const source = pattern(dice, dice.below(3));
  const reference = /\((?!\?)/.test(source) && dice.chance(10) ? "\\1" : "";
  return `/${source}${reference}/${dice.pick(["", "", "g", "g", "i", "m", "gm", "s", "u", "y", "gi"])}`;
}

/** @param {Dice} dice */
export function subject(dice) {
  return `"${dice.several(0, 6, () => dice.pick(LETTERS)).join("")}"`;
}
