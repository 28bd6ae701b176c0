/** @param {Host} host */
export default function (host) {
  /** @type {WeakMap<URLSearchParams, (query: string) => void>} Tells a URL that its parameters changed. */
  const listeners = new WeakMap();
  /** @type {(params: URLSearchParams, query: string) => void} */
  let reload;

  class URLSearchParams {
    /** @type {[string, string][]} */
    #pairs = [];

    static {
      reload = (params, query) => {
        params.#pairs = host.parseForm(query.replace(/^\?/, ""));
      };
    }

    /** @param {string | Iterable<unknown[]> | Record<string, unknown> | null} [init] */
    constructor(init) {
      if (typeof init !== "object" || init === null) {
        reload(this, String(init ?? ""));
        return;
      }
      for (const pair of Symbol.iterator in init ? init : Object.entries(init)) {
        if (pair.length !== 2) throw new TypeError("Each query pair must be [name, value]");
        this.#pairs.push([String(pair[0]), String(pair[1])]);
      }
    }

    /** @param {[string, string][]} pairs */
    #store(pairs) {
      this.#pairs = pairs;
      listeners.get(this)?.(this.toString());
    }

    /** @type {(name: unknown, value?: unknown) => (pair: [string, string]) => boolean} */
    #is = (name, value) => (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value));

    get size() {
      return this.#pairs.length;
    }

    /** @type {(name: unknown, value: unknown) => void} */
    append(name, value) {
      this.#pairs.push([String(name), String(value)]);
      this.#store(this.#pairs);
    }

    /** @type {(name: unknown, value?: unknown) => void} */
    delete(name, value) {
      this.#store(this.#pairs.filter((pair) => !this.#is(name, value)(pair)));
    }

    /** @param {unknown} name */
    get(name) {
      return this.#pairs.find(this.#is(name))?.[1] ?? null;
    }

    /** @param {unknown} name */
    getAll(name) {
      return this.#pairs.filter(this.#is(name)).map((pair) => pair[1]);
    }

    /** @type {(name: unknown, value?: unknown) => boolean} */
    has(name, value) {
      return this.#pairs.some(this.#is(name, value));
    }

    /** @type {(name: unknown, value: unknown) => void} */
    set(name, value) {
      const first = this.#pairs.find(this.#is(name));
      if (!first) return this.append(name, value);
      first[1] = String(value);
      this.#store(this.#pairs.filter((pair) => pair === first || pair[0] !== first[0]));
    }

    sort() {
      this.#store(this.#pairs.sort(([a], [b]) => Number(a > b) - Number(a < b)));
    }

    /** @type {(callback: (value: string, name: string, params: URLSearchParams) => void, self?: unknown) => void} */
    forEach(callback, self) {
      for (const [name, value] of this.#pairs) callback.call(self, value, name, this);
    }

    entries() {
      return this.#pairs.map((pair) => [...pair]).values();
    }

    keys() {
      return this.#pairs.map((pair) => pair[0]).values();
    }

    values() {
      return this.#pairs.map((pair) => pair[1]).values();
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    toString() {
      return this.#pairs.map((pair) => pair.map((text) => host.encodeForm(text)).join("=")).join("&");
    }
  }

  class URL {
    #parts;
    #params = new URLSearchParams();

    static {
      const settable = ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];
      for (const part of settable) {
        Object.defineProperty(this.prototype, part, {
          configurable: true,
          /** @this {URL} */
          get() {
            return this.#parts[part];
          },
          /** @this {URL} */
          set(value) {
            this.#parts = host.changeUrl(this.#parts.href, part, value);
            reload(this.#params, this.#parts.search);
          },
        });
      }
    }

    /** @type {(input: string, base?: string) => boolean} */
    static canParse(input, base) {
      return host.parseUrl(input, base) !== null;
    }

    /**
     * @param {string} input
     * @param {string} [base]
     */
    constructor(input, base) {
      const parts = host.parseUrl(input, base);
      if (!parts) throw Object.assign(new TypeError(`Invalid URL: ${input}`), { code: "ERR_INVALID_URL" });
      this.#parts = parts;
      reload(this.#params, parts.search);
      listeners.set(this.#params, (query) => {
        this.#parts = host.changeUrl(this.#parts.href, "search", query);
      });
    }

    get origin() {
      return this.#parts.origin;
    }

    get searchParams() {
      return this.#params;
    }

    toString() {
      return this.#parts.href;
    }

    toJSON() {
      return this.#parts.href;
    }
  }

  return { URL, URLSearchParams };
}
