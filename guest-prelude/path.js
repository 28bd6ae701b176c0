/**
 * Node's POSIX `path`, with the workspace as the working folder.
 * @param {Host} host
 */
export default function (host) {
  /** @param {unknown} value */
  function text(value) {
    if (typeof value !== "string") throw new TypeError(`path: expected a string, not ${value === null ? "null" : typeof value}`);
    return value;
  }

  /**
   * Without `.`, and with `..` only at the start of a relative path.
   * @param {string} path
   */
  function steps(path) {
    const kept = [];
    for (const step of path.split("/")) {
      if (step === "" || step === ".") continue;
      if (step !== "..") kept.push(step);
      else if (kept.length > 0 && kept.at(-1) !== "..") kept.pop();
      else if (!isAbsolute(path)) kept.push(step);
    }
    return kept;
  }

  /** @param {string} path */
  function isAbsolute(path) {
    return text(path).startsWith("/");
  }

  /** @param {string} path */
  function normalize(path) {
    const inner = steps(text(path)).join("/");
    const ending = path.endsWith("/") ? "/" : "";
    if (isAbsolute(path)) return inner === "" ? "/" : `/${inner}${ending}`;
    return (inner || ".") + ending;
  }

  /** @param {string[]} parts */
  function join(...parts) {
    return normalize(parts.filter((part) => text(part) !== "").join("/"));
  }

  /** @param {string[]} parts */
  function resolve(...parts) {
    let whole = host.root();
    for (const part of parts) whole = isAbsolute(part) ? part : `${whole}/${part}`;
    return `/${steps(whole).join("/")}`;
  }

  /**
   * @param {string} from
   * @param {string} to
   */
  function relative(from, to) {
    const [start, end] = [steps(resolve(from)), steps(resolve(to))];
    let shared = 0;
    while (shared < start.length && start[shared] === end[shared]) shared++;
    return [...start.slice(shared).fill(".."), ...end.slice(shared)].join("/");
  }

  /** @param {string} path */
  function parse(path) {
    const root = isAbsolute(path) ? "/" : "";
    const trimmed = path.replace(/\/+$/, "");
    const slash = trimmed.lastIndexOf("/");
    const base = trimmed.slice(slash + 1);
    const dot = base === ".." ? -1 : base.lastIndexOf(".");
    const ext = dot > 0 ? base.slice(dot) : "";
    return { root, dir: slash > 0 ? trimmed.slice(0, slash) : root, base, ext, name: base.slice(0, base.length - ext.length) };
  }

  /** @param {string} path */
  function dirname(path) {
    // POSIX lets two slashes at the start mean something of their own.
    return /^\/\/[^/]+\/*$/.test(text(path)) ? "//" : parse(path).dir || ".";
  }

  /**
   * @param {string} path
   * @param {string} [suffix]
   */
  function basename(path, suffix = "") {
    const { base } = parse(path);
    if (text(suffix) === path) return "";
    return suffix !== "" && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
  }

  /** @param {{root?: string, dir?: string, base?: string, ext?: string, name?: string}} parts */
  function format({ root = "", dir = "", base = "", ext = "", name = "" }) {
    const file = base || name + (ext === "" || ext.startsWith(".") ? ext : `.${ext}`);
    return dir === "" || dir === root ? root + file : `${dir}/${file}`;
  }

  /** @param {string} path */
  const extname = (path) => parse(path).ext;
  const path = { sep: "/", isAbsolute, normalize, join, resolve, relative, parse, dirname, basename, extname, format };
  const refuse = () => {
    throw new ReferenceError("the program has no variable named path here, so this is the global with path.join");
  };
  Object.defineProperties(path, { posix: { value: path }, toString: { value: refuse }, toJSON: { value: refuse } });
  return { path };
}
