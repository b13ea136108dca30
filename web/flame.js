// The flame graph, callers on top. `root` is the path that it is zoomed to.
/** @import {Box} from './graph.js' */
import { ask } from './api.js';
import { choose, describe } from './chosen.js';
import { difference, wash } from './colors.js';
import { percent, weight } from './format.js';
import { Graph } from './graph.js';
import { profile } from './profile.js';
import { go, notePath, parsePath, selection, state } from './state.js';

/**
 * A box above the zoomed one has no weights.
 * @typedef {Box & {above?: Flame, weights?: FlameBox}} Flame
 */

const fullWidth = 0.9999;
const legend = { left: 12, gap: 34, letterWidth: 7 };

/** @param {Flame|undefined} box */
function pathTo(box) {
  const path = [];
  for (; box; box = box.above) path.push(box.func.fn);
  return path.reverse();
}

/** @param {FlameBox} weights */
function change({ before = 0, total }) {
  if (!before) return 'new';
  const sign = total < before ? '−' : '+';
  return `was ${weight(before)} (${sign}${percent(Math.abs(total - before), before)})`;
}

export class FlameView {
  #total = 0;
  /** @type {number[]} */
  #categories = [];
  /** @type {Graph<Flame>} */
  #graph = new Graph({
    label: 'Flame graph',
    color: ({ func, weights }) => {
      if (!weights) return difference(1, 1);
      return profile.baseline
        ? difference(weights.before ?? 0, weights.total)
        : wash(weights.category, func);
    },
    facts: box => this.#facts(box),
    moved: box => {
      this.#choose(box);
      notePath(pathTo(box));
    },
    activate: box => {
      const root = pathTo(box).join('.');
      const isWhole = !box.above && box.right - box.left > fullWidth;
      go({ root: root === state.root || isWhole ? '' : root });
    },
    head: () => this.#legend()
  });
  element = this.#graph.element;

  /** @param {AbortSignal} signal */
  async load(signal) {
    const root = parsePath(state.root);
    const [answer, names, whole] = await Promise.all([
      ask('flame', selection({ path: state.root }), signal),
      root.length ? ask('names', { fn: root.join(',') }, signal) : undefined,
      root.length ? ask('tree', selection({ limit: 1 }), signal) : undefined
    ]);
    if (root.length && !answer.total) go({ root: '' }, true);
    signal.throwIfAborted();
    /** @type {Flame[]} */
    const boxes = [];
    names?.functions.forEach((func, depth) =>
      boxes.push({ func, depth, left: 0, right: 1, above: boxes.at(-1) })
    );
    const skipped = boxes.length;
    for (const weights of answer.boxes) {
      /** @type {Flame|undefined} */
      const above = boxes[skipped + weights.parent];
      const left = weights.start / answer.total;
      boxes.push({
        func: answer.functions[weights.fn],
        depth: above ? above.depth + 1 : 0,
        left,
        right: left + weights.total / answer.total,
        above,
        weights
      });
    }
    this.#total = (whole ?? answer).total;
    this.#categories = [...new Set(answer.boxes.map(box => box.category))].sort((a, b) => a - b);
    // Parents come first, so one pass follows the path as far as it goes.
    const path = parsePath(state.path);
    /** @type {Flame|undefined} */
    let cursor;
    for (const box of boxes) {
      if (box.above === cursor && box.func.fn === path[box.depth]) cursor = box;
    }
    cursor ??= boxes[0];
    this.#graph.show(boxes, cursor);
    this.#choose(cursor);
    if (!boxes.length) return '';
    return root.length ? `${weight(answer.total)} of ${weight(this.#total)}` : weight(answer.total);
  }

  /** @param {Flame|undefined} box */
  #choose(box) {
    choose(box && { func: box.func, facts: this.#facts(box), path: pathTo(box) });
  }

  /** @param {Flame} box */
  #facts({ weights }) {
    if (!weights) return 'Double-click to zoom out';
    return describe(weights, this.#total) + (profile.baseline ? ` · ${change(weights)}` : '');
  }

  #legend() {
    const entries = profile.baseline
      ? [
          { text: 'Less', color: difference(2, 1) },
          { text: 'The same', color: difference(1, 1) },
          { text: `More than in ${profile.baseline}`, color: difference(1, 2) }
        ]
      : this.#categories.map(id => ({
          text: profile.categories[id]?.name ?? '',
          color: wash(id, { fn: 0, lib: -1 })
        }));
    let x = legend.left;
    return entries.map(entry => {
      const placed = { ...entry, x };
      x += legend.gap + entry.text.length * legend.letterWidth;
      return placed;
    });
  }
}
