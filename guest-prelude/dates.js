/**
 * Dates as Node writes them in en-US. What would come out differently is refused.
 * @param {Host} host
 */
export default function (host) {
  /** @typedef {Intl.DateTimeFormatOptions} Options */
  const months = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"];
  const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
  const digits = ["numeric", "2-digit"];
  const names = ["long", "short", "narrow"];
  /** @type {Record<string, Options>} */
  const dateStyles = {
    full: { weekday: "long", year: "numeric", month: "long", day: "numeric" },
    long: { year: "numeric", month: "long", day: "numeric" },
    medium: { year: "numeric", month: "short", day: "numeric" },
    short: { year: "2-digit", month: "numeric", day: "numeric" },
  };
  /** @type {Record<string, Options>} */
  const timeStyles = {
    long: { hour: "numeric", minute: "numeric", second: "numeric", timeZoneName: "short" },
    medium: { hour: "numeric", minute: "numeric", second: "numeric" },
    short: { hour: "numeric", minute: "numeric" },
  };
  /** @type {Record<string, unknown[] | null>} Each option, with its values where only some are supported. */
  const supported = {
    weekday: names,
    year: digits,
    month: [...digits, ...names],
    day: digits,
    hour: digits,
    minute: digits,
    second: digits,
    hour12: [true, false],
    hourCycle: ["h12", "h23", "h24"],
    dateStyle: Object.keys(dateStyles),
    timeStyle: Object.keys(timeStyles),
    timeZone: null,
    timeZoneName: ["short"],
  };

  /** @type {(value: number, form?: string) => string} */
  const number = (value, form) => (form === "2-digit" ? String(value % 100).padStart(2, "0") : String(value));
  /** @type {(name: string, form: string) => string} */
  const word = (name, form) => name.slice(0, { short: 3, narrow: 1 }[form]);

  /** @type {(wall: Date, options: Options) => string} */
  function dateText(wall, { weekday, year, month, day }) {
    const dayText = day && number(wall.getUTCDate(), day);
    const yearText = year && number(wall.getUTCFullYear(), year);
    const date =
      month && names.includes(month)
        ? [word(months[wall.getUTCMonth()], month), dayText && (yearText ? dayText + "," : dayText), yearText].filter(Boolean).join(" ")
        : [month && number(wall.getUTCMonth() + 1, month), dayText, yearText].filter(Boolean).join("/");
    return [weekday && word(weekdays[wall.getUTCDay()], weekday), date].filter(Boolean).join(", ");
  }

  /** @type {(wall: Date, options: Options) => string} */
  function timeText(wall, { hour, minute, second, hour12, hourCycle = "h12" }) {
    const cycle = hour12 === undefined ? hourCycle : hour12 ? "h12" : "h24";
    const hours = wall.getUTCHours();
    const hourText = cycle === "h12" ? number(hours % 12 || 12, hour) : number(cycle === "h24" ? hours || 24 : hours, "2-digit");
    const parts = [hour && hourText, minute && number(wall.getUTCMinutes(), (hour ?? second) && "2-digit"), second && number(wall.getUTCSeconds(), (hour ?? minute) && "2-digit")];
    return parts.filter(Boolean).join(":") + (hour && cycle === "h12" ? (hours < 12 ? " AM" : " PM") : "");
  }

  /** @type {(zone: string, offset: number, abbreviation: string) => string} */
  function zoneText(zone, offset, abbreviation) {
    if (abbreviation === "UTC" || (/^(America|US|Canada|Pacific\/Honolulu)/.test(zone) && /^([AECMPH]|AK)[SD]T$/.test(abbreviation))) return abbreviation;
    const minutes = Math.abs(offset) / 60;
    return "GMT" + (offset ? `${offset < 0 ? "-" : "+"}${Math.floor(minutes / 60)}` : "") + (minutes % 60 ? `:${number(minutes % 60, "2-digit")}` : "");
  }

  /**
   * @param {Locales} locales
   * @param {Options} given
   * @param {(hasDate: boolean, hasTime: boolean) => {date: boolean, time: boolean}} missing Which defaults to add.
   */
  function formatter(locales, given, missing) {
    const locale = [locales].flat()[0];
    if (locale !== undefined && !/^(default|en(-US)?)$/i.test(locale)) throw new RangeError(`Dates can be formatted as en-US only, not ${locale}. For year-month-day, use toISOString()`);
    for (const [name, value] of Object.entries(given)) {
      if (value !== undefined && supported[name] !== null && !supported[name]?.includes(value)) {
        throw new RangeError(`The date format option ${name}: ${value} is not supported. Supported: ${(supported[name] ?? Object.keys(supported)).join(", ")}`);
      }
    }
    const options = { ...given, ...dateStyles[given.dateStyle ?? ""], ...timeStyles[given.timeStyle ?? ""] };
    const add = missing(Boolean(options.weekday ?? options.year ?? options.month ?? options.day), Boolean(options.hour ?? options.minute ?? options.second));
    if (add.date) Object.assign(options, { year: "numeric", month: "numeric", day: "numeric" });
    if (add.time) Object.assign(options, timeStyles.medium);

    /** @param {Date | number} instant */
    function format(instant = Date.now()) {
      const time = Number(instant);
      if (Number.isNaN(time)) throw new RangeError("Invalid time value");
      const zone = host.zoneAt(options.timeZone, time);
      const wall = new Date(time + zone[1] * 1000);
      const [date, clock] = [dateText(wall, options), timeText(wall, options)];
      const between = options.month === "long" ? " at " : options.weekday && !options.month ? " " : ", ";
      return [date, clock].filter(Boolean).join(between) + (options.timeZoneName ? (clock ? " " : ", ") + zoneText(...zone) : "");
    }

    return { format, resolvedOptions: () => ({ locale: "en-US", ...options, timeZone: host.zoneAt(options.timeZone, 0)[0] }) };
  }

  /** @type {(missing: Parameters<typeof formatter>[2]) => (this: Date, locales: Locales, options?: Options) => string} */
  const method = (missing) =>
    function (locales, options = {}) {
      return Number.isNaN(this.getTime()) ? "Invalid Date" : formatter(locales, options, missing).format(this);
    };

  /** @type {(locales: Locales, options?: Options) => ReturnType<typeof formatter>} */
  function DateTimeFormat(locales, options = {}) {
    return formatter(locales, options, (hasDate, hasTime) => ({ date: !hasDate && !hasTime, time: false }));
  }

  return {
    DateTimeFormat,
    toLocaleString: method((hasDate, hasTime) => ({ date: !hasDate && !hasTime, time: !hasDate && !hasTime })),
    toLocaleDateString: method((hasDate) => ({ date: !hasDate, time: false })),
    toLocaleTimeString: method((_, hasTime) => ({ date: false, time: !hasTime })),
  };
}
