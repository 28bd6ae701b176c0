export default function () {
  const errorTypes = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

  /** @param {string} what */
  const refusal = (what) => Object.assign(new Error(`${what} could not be cloned`), { name: "DataCloneError" });

  /**
   * The copy of `value` before anything is put in it.
   * @param {any} value
   * @param {(inner: any) => any} clone
   */
  function shell(value, clone) {
    if (Array.isArray(value)) return Object.assign([], { length: value.length });
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof DataView) return new DataView(clone(value.buffer), value.byteOffset, value.byteLength);
    if (ArrayBuffer.isView(value)) {
      const items = /** @type {any} */ (value);
      return new items.constructor(clone(items.buffer), items.byteOffset, items.length);
    }
    if (value instanceof Error) return new (errorTypes.find((type) => type.name === value.name) ?? Error)(value.message);
    if ([Number, String, Boolean, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
    if ([Promise, WeakMap, WeakSet].some((type) => value instanceof type)) throw refusal(`A ${value.constructor.name}`);
    return {};
  }

  /**
   * @param {unknown} root
   * @param {{transfer?: unknown[]}} [options]
   */
  function structuredClone(root, options) {
    if (options?.transfer?.length) throw new TypeError("structuredClone does not support transfer here");
    /** A Map visits entries added while it is iterated, so this is the work list too. */
    const copies = new Map();
    /** @param {any} value */
    function clone(value) {
      if (typeof value === "function" || typeof value === "symbol") throw refusal(`A ${typeof value}`);
      if (typeof value !== "object" || value === null) return value;
      let copy = copies.get(value);
      if (!copy) {
        copy = Object.getPrototypeOf(value) === Object.prototype ? {} : shell(value, clone);
        copies.set(value, copy);
      }
      return copy;
    }

    const result = clone(root);
    copies.forEach((copy, value) => {
      if (copy.constructor === Object || Array.isArray(copy)) {
        for (const key of Object.keys(value)) {
          if (key !== "__proto__") copy[key] = clone(value[key]);
          else Object.defineProperty(copy, key, { value: clone(value[key]), writable: true, enumerable: true, configurable: true });
        }
      } else if (copy instanceof Map) {
        for (const [key, item] of value) copy.set(clone(key), clone(item));
      } else if (copy instanceof Set) {
        for (const item of value) copy.add(clone(item));
      } else if (copy instanceof Error && "cause" in value) {
        Object.defineProperty(copy, "cause", { value: clone(value.cause), writable: true, configurable: true });
      }
    });
    return result;
  }

  return { structuredClone };
}
