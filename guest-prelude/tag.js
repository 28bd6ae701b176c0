/**
 * The `$` tag. A value that could mean something to the shell is passed in a variable, and never stands in the
 * command. So even where the quotes around it are misjudged, it cannot become code.
 * @param {Host} host
 */
export default function (host) {
  /** @typedef {"plain" | "(" | "`" | "((" | "'" | "$'" | '"' | "#"} Quoting */
  /** @typedef {{end: string, isQuoted: boolean, stripsTabs: boolean}} HereDocument */

  const HARMLESS = /^[\w./:=+,@%-]+$/;
  const HERE_DOCUMENT = /^<<(-?)[ \t]*(\\|'|"|)([^\s'"<>;&|()]+)['"]?/;

  /** Follows the quoting of a command as its text is added. */
  class Command {
    text = "";
    /** @type {Record<string, string>} */
    env = {};
    /** @type {Quoting[]} */
    open = [];
    /** @type {HereDocument[]} Announced on the current line. */
    announced = [];
    /** @type {HereDocument[]} The first is being read. */
    documents = [];
    /** What the current line of a here-document has so far, if no value is in it. @type {string | null} */
    line = "";

    /** @param {string} source */
    add(source) {
      for (let at = 0; at < source.length; ) {
        const length = this.documents.length > 0 ? this.readDocument(source[at]) : this.read(source, at);
        this.text += source.slice(at, at + length);
        at += length;
      }
    }

    /** @param {string} char */
    readDocument(char) {
      const { end, stripsTabs } = this.documents[0];
      if (char === "\n" && (stripsTabs ? this.line?.replace(/^\t+/, "") : this.line) === end) this.documents.shift();
      if (char === "\n") this.line = "";
      else if (this.line !== null) this.line += char;
      return 1;
    }

    /**
     * Returns the length of what starts at `at`.
     * @param {string} source
     * @param {number} at
     */
    read(source, at) {
      const [quoting, char] = [this.open.at(-1) ?? "plain", source[at]];
      /** @type {(opened: Quoting, length: number) => number} */
      const begin = (opened, length) => (this.open.push(opened), length);
      /** @type {(length: number) => number} */
      const end = (length) => (this.open.pop(), length);
      if (quoting === "#") return char === "\n" ? end(0) : 1;
      if (quoting === "'") return char === "'" ? end(1) : 1;
      if (char === "\\") return 2;
      if (quoting === "$'") return char === "'" ? end(1) : 1;
      if (source.startsWith("$((", at)) return begin("((", 3);
      if (source.startsWith("$(", at)) return begin("(", 2);
      if (char === "`") return quoting === "`" ? end(1) : begin("`", 1);
      if (char === '"') return quoting === '"' ? end(1) : begin('"', 1);
      if (quoting === '"') return 1;
      if (source.startsWith("$'", at)) return begin("$'", 2);
      if (char === "'") return begin("'", 1);
      if (source.startsWith("((", at)) return begin("((", 2);
      if (char === "(") return begin("(", 1);
      if (char === ")") return quoting === "((" ? end(source[at + 1] === ")" ? 2 : 1) : quoting === "(" ? end(1) : 1;
      if (this.open.includes("((")) return 1;
      if (char === "#" && /^$|[\s;&|(]/.test(this.text.slice(-1))) return begin("#", 1);
      if (char === "\n") [this.documents, this.announced] = [this.announced, []];
      if (source.startsWith("<<<", at)) return 3;
      const document = char === "<" && HERE_DOCUMENT.exec(source.slice(at));
      if (!document) return 1;
      this.announced.push({ end: document[3], isQuoted: document[2] !== "", stripsTabs: document[1] !== "" });
      return document[0].length;
    }

    /** @param {string[]} words */
    insert(words) {
      const [quoting, value] = [this.open.at(-1) ?? "plain", words.join(" ")];
      if (this.documents[0]?.isQuoted) return this.insertInQuotedDocument(value);
      if (this.documents.length > 0) this.line = null;
      if (quoting === "#") return;
      if (this.open.includes("((")) {
        if (!/^-?\d+$/.test(value)) throw new TypeError("$: a value inside (( )) must be a whole number");
        this.text += value;
      } else if (quoting === "'" || quoting === "$'") {
        this.text += quoting === "'" && HARMLESS.test(value) ? value : `'"${this.variable(value)}"${quoting}`;
      } else {
        // A dollar sign before a value is text.
        if (/(^|[^\\$])\$$/.test(this.text.slice(-2))) this.text = `${this.text.slice(0, -1)}\\$`;
        /** @param {string} word */
        const quoted = (word) => (HARMLESS.test(word) ? `'${word}'` : `"${this.variable(word)}"`);
        this.text += quoting === '"' || this.documents.length > 0 ? this.variable(value) : words.map(quoted).join(" ");
      }
    }

    /**
     * Nothing is expanded there, so the value stands as it is.
     * @param {string} value
     */
    insertInQuotedDocument(value) {
      const { end } = this.documents[0];
      if (value.split("\n").some((line) => line.trim() === end) || (this.line + value).split("\n")[0].trim() === end) {
        throw new TypeError(`$: a value has the line ${end}, which would end the here-document. Use bash(command, {input})`);
      }
      this.text += value;
      this.line = null;
    }

    /** @param {string} value */
    variable(value) {
      const name = `SUPERNOVA_VALUE_${Object.keys(this.env).length + 1}`;
      this.env[name] = value;
      return `\${${name}}`;
    }
  }

  /**
   * @param {unknown} value
   * @param {number} index
   */
  function word(value, index) {
    if (["string", "number", "bigint", "boolean"].includes(typeof value)) return String(value);
    const what = value instanceof Promise ? "a promise: await it" : value === undefined || value === null ? value : `of type ${typeof value}`;
    throw new TypeError(`$: value ${index + 1} must be a string, a number or an array of them, but it is ${what}`);
  }

  /**
   * What is awaited gives `shape` of the streams. Asking for another shape withdraws that.
   * @param {Promise<Streams>} streams
   * @param {(streams: Streams) => unknown} shape
   */
  function running(streams, shape) {
    const promise = streams.then(shape);
    /** @type {<T>(next: T) => T} */
    const instead = (next) => (promise.catch(() => {}), next);
    /** @param {Error & Streams & {code: string}} error */
    const allow = (error) => {
      if (error.code !== "command_failed") throw error;
      return { exitCode: error.exitCode, stdout: error.stdout, stderr: error.stderr };
    };
    return Object.assign(promise, {
      text: () => instead(running(streams, ({ stdout }) => stdout)),
      nothrow: () => instead(running(streams.catch(allow), shape === together ? (all) => all : shape)),
    });
  }

  /** @param {Streams} streams */
  const together = ({ stdout, stderr }) => stdout + stderr;

  /**
   * @param {TemplateStringsArray} texts
   * @param {unknown[]} values
   */
  function $(texts, ...values) {
    if (!Array.isArray(texts?.raw)) throw new TypeError("$ is a tag: write $`command`, or bash(command, options)");
    const command = new Command();
    for (const [index, raw] of texts.raw.entries()) {
      // A template has no other way to hold these two.
      command.add(raw.replace(/\\(`|\$(?=\{))|\\[^]/g, (/** @type {string} */ pair, /** @type {string=} */ escaped) => escaped ?? pair));
      if (index < values.length) command.insert([values[index]].flat().map((value) => word(value, index)));
    }
    return running(host.tag(command.text, { env: command.env }), together);
  }

  return { $ };
}
