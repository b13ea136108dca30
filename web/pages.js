// A long list on the server, fetched a page at a time as its rows are wanted.
import { attend } from './api.js';

export const pageSize = 200;

/** @template T */
export class Pages {
  /** @type {Map<number, T[]>} */
  #pages = new Map();
  #fetch;
  #arrived;

  /**
   * @param {T[]} first
   * @param {(offset: number) => Promise<T[]>} fetch
   * @param {() => void} arrived
   */
  constructor(first, fetch, arrived) {
    this.#pages.set(0, first);
    this.#fetch = fetch;
    this.#arrived = arrived;
  }

  /**
   * @param {number} index
   * @returns {T|undefined} nothing until its page has arrived
   */
  at(index) {
    if (index < 0) return;
    const offset = index - (index % pageSize);
    if (!this.#pages.has(offset)) {
      this.#pages.set(offset, []);
      attend(
        this.#fetch(offset).then(items => {
          this.#pages.set(offset, items);
          this.#arrived();
        })
      );
    }
    return this.#pages.get(offset)?.[index - offset];
  }
}
