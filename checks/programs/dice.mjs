import { createHash } from "node:crypto";

/** Seeded choices. */
export class Dice {
  #state;
  #names = 0;

  /** @param {number} seed */
  constructor(seed) {
    this.#state = createHash("sha256").update(String(seed)).digest().readUInt32LE() || 1;
  }

  /** @param {number} limit */
  below(limit) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  /** @param {number} percent */
  chance(percent) {
    return this.below(100) < percent;
  }

  /**
   * @template T
   * @param {readonly T[]} items
   */
  pick(items) {
    return items[this.below(items.length)];
  }

  /**
   * Calls one of the makers, by weight. One whose weight is 0 or false is not possible here.
   * @template T
   * @param {[number | false, () => T][]} makers
   * @returns {T}
   */
  choose(makers) {
    let roll = this.below(makers.reduce((sum, [weight]) => sum + Number(weight), 0));
    const [, make] = makers.find(([weight]) => (roll -= Number(weight)) < 0) ?? makers[0];
    return make();
  }

  /**
   * @template T
   * @param {number} least
   * @param {number} most
   * @param {() => T} make
   */
  several(least, most, make) {
    return Array.from({ length: least + this.below(most - least + 1) }, make);
  }

  /** @param {string} prefix */
  name(prefix) {
    return prefix + this.#names++;
  }
}
