export default function () {
  /**
   * @param {any} result
   * @param {string} method
   */
  function checked(result, method) {
    if (Object(result) !== result) throw new TypeError(`the iterator's ${method} method must return an object`);
    return result;
  }

  /** The steps of a `for await` loop. The loop does each `await` itself, so it takes as many turns as in Node. */
  class AsyncCursor {
    /** @param {any} iterable */
    constructor(iterable) {
      const method = iterable?.[Symbol.asyncIterator];
      this.isSync = method === undefined || method === null;
      const open = this.isSync ? iterable?.[Symbol.iterator] : method;
      if (typeof open !== "function") {
        throw new TypeError(`the value is not iterable${iterable instanceof Promise ? ": it is a promise, so await it" : ""}`);
      }
      this.iterator = checked(open.call(iterable), "Symbol.asyncIterator");
      this.next = this.iterator.next;
      this.isOpen = false;
    }

    /**
     * Calls a method of a synchronous iterator, and waits for the value that it gives.
     * @param {Function} method
     * @param {string} name
     */
    fromSync(method, name) {
      try {
        const { done, value } = checked(method.call(this.iterator), name);
        return Promise.resolve(value).then((settled) => ({ done, value: settled }));
      } catch (error) {
        return Promise.reject(error);
      }
    }

    ask() {
      this.isOpen = false;
      return this.isSync ? this.fromSync(this.next, "next") : this.next.call(this.iterator);
    }

    /**
     * The item in what `ask` gave, or this cursor at the end.
     * @param {any} result
     */
    take(result) {
      if (checked(result, "next").done) return this;
      const value = result.value;
      this.isOpen = true;
      return value;
    }

    mustLeave() {
      if (!this.isOpen) return false;
      this.isOpen = false;
      this.close = this.iterator.return ?? undefined;
      return this.isSync || this.close !== undefined;
    }

    leave() {
      if (!this.isSync) return this.close.call(this.iterator);
      return this.close === undefined ? {} : this.fromSync(this.close, "return");
    }

    /** @param {unknown} result */
    left(result) {
      checked(result, "return");
    }
  }

  return { AsyncCursor };
}
