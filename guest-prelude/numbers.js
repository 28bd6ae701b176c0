/** Numbers as Node writes them in en-US. What would come out differently is refused. */
export default function () {
  /** @type {Record<string, [symbol: string, fractionDigits: number]>} */
  const currencies = { USD: ["$", 2], EUR: ["€", 2], GBP: ["£", 2], JPY: ["¥", 0], INR: ["₹", 2], CAD: ["CA$", 2], AUD: ["A$", 2], CNY: ["CN¥", 2], KRW: ["₩", 0], CHF: ["CHF\u00a0", 2] };
  /** @type {Record<string, unknown[] | null>} Each option, with its values where only some are supported. */
  const supported = {
    style: ["decimal", "percent", "currency"],
    notation: ["standard", "compact"],
    compactDisplay: ["short"],
    signDisplay: ["auto", "always", "exceptZero", "never"],
    currency: Object.keys(currencies),
    useGrouping: null,
    minimumIntegerDigits: null,
    minimumFractionDigits: null,
    maximumFractionDigits: null,
    minimumSignificantDigits: null,
    maximumSignificantDigits: null,
  };

  /** @typedef {{digits: string, point: number}} Decimal The value is 0.digits × 10^point. */

  /**
   * Rounds half away from zero, on the shortest decimal form as ICU does: 1.005 gives 1.01.
   * @type {(decimal: Decimal, kept: number) => Decimal}
   */
  function round({ digits, point }, kept) {
    if (kept >= digits.length) return { digits, point };
    const head = digits.slice(0, Math.max(kept, 0));
    if (kept < 0 || digits[kept] < "5") return { digits: head, point };
    const raised = String(BigInt(head) + 1n);
    return { digits: raised, point: point + raised.length - head.length };
  }

  /** @type {(magnitude: number | bigint) => Decimal} */
  function decimalOf(magnitude) {
    if (typeof magnitude === "bigint") return { digits: String(magnitude), point: String(magnitude).length };
    const [mantissa, exponent] = magnitude.toExponential().split("e");
    return { digits: mantissa.replace(".", ""), point: Number(exponent) + 1 };
  }

  /** @type {(locales: Locales, options?: Intl.NumberFormatOptions) => {format(value: number | bigint): string}} */
  function NumberFormat(locales, options = {}) {
    const locale = [locales].flat()[0];
    if (locale !== undefined && !/^(default|en(-(US|GB|CA|AU))?)$/i.test(locale)) throw new RangeError(`Numbers can be formatted as en-US only, not ${locale}`);
    for (const [name, value] of Object.entries(options)) {
      if (value !== undefined && supported[name] !== null && !supported[name]?.includes(value)) {
        throw new RangeError(`The number format option ${name}: ${value} is not supported. Supported: ${(supported[name] ?? Object.keys(supported)).join(", ")}`);
      }
    }
    const { style, signDisplay, minimumIntegerDigits = 1, minimumSignificantDigits, maximumSignificantDigits, minimumFractionDigits, maximumFractionDigits } = options;
    if (style === "currency" && !options.currency) throw new TypeError("Currency code is required with currency style.");
    const compact = options.notation === "compact";
    const [symbol, currencyDigits] = style === "currency" ? currencies[options.currency ?? ""] : ["", 0];
    const fewest = minimumFractionDigits ?? Math.min(compact ? 0 : currencyDigits, maximumFractionDigits ?? 100);
    const most = maximumFractionDigits ?? Math.max(fewest, style === "currency" ? currencyDigits : style === "percent" ? 0 : 3);
    if (!(fewest >= 0 && fewest <= most && most <= 100)) throw new RangeError("maximumFractionDigits value is out of range.");
    const bySignificance = (minimumSignificantDigits ?? maximumSignificantDigits) !== undefined;
    const byDefault = (minimumFractionDigits ?? maximumFractionDigits) === undefined;

    /** @type {(decimal: Decimal) => Decimal} */
    function rounded(decimal) {
      if (bySignificance) return round(decimal, maximumSignificantDigits ?? 21);
      return round(decimal, compact && byDefault ? Math.max(2, decimal.point) : decimal.point + most);
    }

    /** @param {number | bigint} magnitude */
    function digitsOf(magnitude) {
      const exact = decimalOf(magnitude);
      if (style === "percent" && magnitude) exact.point += 2;
      /** @param {number} thousands */
      const scaled = (thousands) => rounded({ digits: exact.digits, point: exact.point - 3 * thousands });
      let thousands = compact ? Math.min(Math.max(Math.floor((exact.point - 1) / 3), 0), 4) : 0;
      if (compact && thousands < 4 && scaled(thousands).point > 3) thousands++;
      const { digits, point } = scaled(thousands);
      const whole = (point > 0 ? digits.slice(0, point).padEnd(point, "0") : "").padStart(minimumIntegerDigits, "0");
      const shownAtLeast = bySignificance ? (minimumSignificantDigits ?? 1) - point : fewest;
      const fraction = ("0".repeat(Math.max(-point, 0)) + digits.slice(Math.max(point, 0))).replace(/0+$/, "").padEnd(shownAtLeast, "0");
      const grouped = options.useGrouping === false || (compact && whole.length < 5) ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",");
      return grouped + (fraction && "." + fraction) + ["", "K", "M", "B", "T"][thousands];
    }

    /** @param {number | bigint} input */
    function format(input) {
      const value = typeof input === "bigint" ? input : Number(input);
      const negative = value < 0 || Object.is(value, -0);
      const magnitude = negative ? -value : value;
      const body = magnitude === Infinity ? "∞" : Number.isNaN(magnitude) ? "NaN" : digitsOf(magnitude);
      const unsigned = signDisplay === "never" || (signDisplay === "exceptZero" && !/[1-9∞]/.test(body));
      const sign = unsigned ? "" : negative ? "-" : signDisplay === "always" || signDisplay === "exceptZero" ? "+" : "";
      return sign + symbol + body + (style === "percent" ? "%" : "");
    }

    return { format };
  }

  const plain = NumberFormat(undefined);
  return {
    NumberFormat,
    /** @type {(this: number | bigint, locales: Locales, options?: Intl.NumberFormatOptions) => string} */
    toLocaleString(locales, options) {
      return (locales === undefined && options === undefined ? plain : NumberFormat(locales, options)).format(this.valueOf());
    },
  };
}
