/** @param {Host} host */
export default function (host) {
  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    encode(text = "") {
      return host.encodeUtf8(text);
    }

    /**
     * @param {string} text
     * @param {Uint8Array} target
     */
    encodeInto(text, target) {
      const bytes = host.encodeUtf8(text);
      let written = Math.min(bytes.length, target.length);
      while ((bytes[written] & 0xc0) === 0x80) written--;
      target.set(bytes.subarray(0, written));
      return { read: host.decode("utf-8", bytes.subarray(0, written))[0].length, written };
    }
  }

  /** @param {ArrayBuffer | ArrayBufferView | undefined} input */
  function bytesOf(input) {
    if (input === undefined) return new Uint8Array();
    if (ArrayBuffer.isView(input)) return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
    if (input instanceof ArrayBuffer) return new Uint8Array(input);
    throw new TypeError("decode takes an ArrayBuffer or a typed array, such as new Uint8Array(numbers)");
  }

  class TextDecoder {
    /** The bytes of a character that the last streamed chunk cut short. */
    #held = new Uint8Array();
    #atStart = true;

    /** @param {{fatal?: boolean, ignoreBOM?: boolean}} options */
    constructor(label = "utf-8", options = {}) {
      this.encoding = host.encodingName(label);
      this.fatal = Boolean(options.fatal);
      this.ignoreBOM = Boolean(options.ignoreBOM);
    }

    /** @param {ArrayBuffer | ArrayBufferView} [input] */
    decode(input, { stream = false } = {}) {
      const chunk = bytesOf(input);
      const bytes = new Uint8Array(this.#held.length + chunk.length);
      bytes.set(this.#held);
      bytes.set(chunk, this.#held.length);

      let end = bytes.length;
      let [text, malformed] = host.decode(this.encoding, bytes);
      while (stream && malformed && text.endsWith("\ufffd") && end > bytes.length - 3) {
        [text, malformed] = host.decode(this.encoding, bytes.subarray(0, --end));
      }
      this.#held = bytes.slice(end);
      if (malformed && this.fatal) throw new TypeError(`The encoded data was not valid for encoding ${this.encoding}`);

      const hasBom = this.#atStart && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#atStart = !stream || (this.#atStart && text === "");
      return hasBom ? text.slice(1) : text;
    }
  }

  return { TextEncoder, TextDecoder };
}
