export default function () {
  /** @type {Record<string, number>} */
  const codes = { AbortError: 20, TimeoutError: 23, DataCloneError: 25 };

  class DOMException extends Error {
    constructor(message = "", name = "Error") {
      super(message);
      Object.defineProperty(this, "name", { value: name, configurable: true });
    }

    get code() {
      return codes[this.name] ?? 0;
    }
  }

  /** @typedef {((event: object) => unknown) | {handleEvent(event: object): unknown}} Listener */

  /** Only this module may make a signal, or abort one. */
  const permit = Symbol();
  /** @type {(signal: AbortSignal, reason: unknown) => void} */
  let abort;

  class AbortSignal {
    #aborted = false;
    /** @type {unknown} */
    #reason;
    /** @type {Set<Listener>} */
    #listeners = new Set();
    /** @type {AbortSignal[]} */
    #followers = [];
    /** @type {Listener | null} */
    #handler = null;
    /** @param {object} event */
    #callHandler = (event) => typeof this.#handler === "function" && this.#handler.call(this, event);

    /** @param {symbol} key */
    constructor(key) {
      if (key !== permit) throw new TypeError("Illegal constructor");
    }

    static {
      abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
        if (signal.#aborted) return;
        signal.#aborted = true;
        signal.#reason = reason;
        for (const listener of Array.from(signal.#listeners)) {
          if (signal.#listeners.delete(listener)) signal.#tell(listener);
        }
        for (const follower of signal.#followers) abort(follower, reason);
      };
    }

    /**
     * A listener's error does not stop the others. It fails the program, as an unhandled rejection does.
     * @param {Listener} listener
     */
    #tell(listener) {
      const event = { type: "abort", target: this, currentTarget: this };
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        void Promise.reject(error);
      }
    }

    get aborted() {
      return this.#aborted;
    }

    get reason() {
      return this.#reason;
    }

    get onabort() {
      return this.#handler;
    }

    set onabort(handler) {
      this.#handler = handler;
      this.#listeners.add(this.#callHandler);
    }

    get [Symbol.toStringTag]() {
      return "AbortSignal";
    }

    throwIfAborted() {
      if (this.#aborted) throw this.#reason;
    }

    /**
     * @param {string} type
     * @param {Listener | null} listener
     * @param {{signal?: AbortSignal}} [options]
     */
    addEventListener(type, listener, options) {
      if (type !== "abort" || !listener || options?.signal?.aborted) return;
      this.#listeners.add(listener);
      options?.signal?.addEventListener("abort", () => this.#listeners.delete(listener));
    }

    /**
     * @param {string} type
     * @param {Listener} listener
     */
    removeEventListener(type, listener) {
      if (type === "abort") this.#listeners.delete(listener);
    }

    /** @param {unknown} [reason] */
    static abort(reason) {
      const signal = new AbortSignal(permit);
      abort(signal, reason);
      return signal;
    }

    /** @param {number} milliseconds */
    static timeout(milliseconds) {
      const signal = new AbortSignal(permit);
      setTimeout(() => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")), milliseconds);
      return signal;
    }

    /** @param {Iterable<AbortSignal>} signals */
    static any(signals) {
      const follower = new AbortSignal(permit);
      for (const signal of signals) {
        if (signal.#aborted) abort(follower, signal.#reason);
        else signal.#followers.push(follower);
      }
      return follower;
    }
  }

  class AbortController {
    #signal = new AbortSignal(permit);

    get signal() {
      return this.#signal;
    }

    get [Symbol.toStringTag]() {
      return "AbortController";
    }

    /** @param {unknown} [reason] */
    abort(reason) {
      abort(this.#signal, reason);
    }
  }

  return { AbortController, AbortSignal, DOMException };
}
