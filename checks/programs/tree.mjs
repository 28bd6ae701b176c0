// A generated program is a tree of text, so that it can be printed in several styles, and shrunk.

/** @typedef {{kind: "statement" | "expression" | "text", parts: (string | Tree)[]}} Tree */

/** @param {Tree["kind"]} kind */
const builder =
  (kind) =>
  /** @type {(texts: TemplateStringsArray, ...values: (string | number | Tree | Tree[])[]) => Tree} */
  (texts, ...values) => ({
    kind,
    parts: texts.flatMap((text, index) => [text, values[index] ?? ""].flat()).map((part) => (typeof part === "number" ? String(part) : part)),
  });

export const statement = builder("statement");
export const expression = builder("expression");
export const text = builder("text");

/** Ends a statement. One style leaves it to the line break. */
export const END = "\u0001";

/** @typedef {"spaced" | "minified" | "no semicolons"} Style */
/** @type {Style[]} */
export const STYLES = ["spaced", "minified", "no semicolons"];

/**
 * @param {string | Tree} tree
 * @returns {string}
 */
function flatten(tree) {
  if (typeof tree === "string") return tree;
  return tree.parts.map(flatten).join("") + (tree.kind === "statement" ? "\n" : "");
}

/**
 * No generated literal holds a space, so spaces can go without parsing.
 * @param {Tree} tree
 * @param {Style} style
 */
export function print(tree, style) {
  const source = flatten(tree);
  if (style === "no semicolons") return source.replaceAll(new RegExp(`${END}(?=\\s*[[(\`+\\-/*])`, "g"), ";").replaceAll(END, "\n");
  const spaced = source.replaceAll(END, ";");
  if (style === "spaced") return spaced;
  return spaced.replaceAll(/\s+/g, (_, /** @type {number} */ at) => {
    const pair = spaced[at - 1] + spaced.slice(at).trimStart()[0];
    return /^([\w$][\w$]|\+\+|--|\/\/|<!|\?\.)$/.test(pair) ? " " : "";
  });
}

/**
 * Smaller trees: each has one part dropped, or replaced by something inside it. Large steps come first.
 * @param {Tree} tree
 * @returns {Generator<Tree>}
 */
export function* smaller(tree) {
  /** @type {(index: number, part: string | Tree) => Tree} */
  const withPart = (index, part) => ({ ...tree, parts: tree.parts.with(index, part) });
  for (const [index, part] of tree.parts.entries()) {
    if (typeof part === "string" || part.kind === "text") continue;
    yield withPart(index, part.kind === "statement" ? "" : "0");
    const inner = nearest(part, part.kind);
    if (part.kind === "statement" && inner.length > 1) yield withPart(index, { kind: "text", parts: inner });
    for (const replacement of inner) yield withPart(index, replacement);
  }
  for (const [index, part] of tree.parts.entries()) {
    if (typeof part !== "string") for (const replacement of smaller(part)) yield withPart(index, replacement);
  }
}

/**
 * @param {Tree} tree
 * @param {Tree["kind"]} kind
 * @returns {Tree[]}
 */
function nearest(tree, kind) {
  return tree.parts.flatMap((part) => {
    if (typeof part === "string") return [];
    return part.kind === kind ? [part] : nearest(part, kind);
  });
}
