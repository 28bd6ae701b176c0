/**
 * The part of `Intl` that everyday programs use.
 * @param {Host} host
 */
export default function (host) {
  /**
   * @param {Locales} locales
   * @param {Intl.CollatorOptions} [options]
   */
  function Collator(locales, options) {
    /** @type {(a: string, b: string) => number} */
    const compare = (a, b) => host.collate(a, b, locales, options);
    compare("", "");
    return { compare };
  }

  return {
    Intl: {
      Collator,
      get NumberFormat() {
        return host.numbers().NumberFormat;
      },
      get DateTimeFormat() {
        return host.dates().DateTimeFormat;
      },
    },
  };
}
