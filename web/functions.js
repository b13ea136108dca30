// The list of functions, with the callers and callees of the one under the cursor.
import { toggleCode } from './actions.js';
import { ask, Slot } from './api.js';
import { cell, figureCell, figureTitle, moduleCell, nameCell, shareCell } from './cells.js';
import { choose, describe } from './chosen.js';
import { el } from './dom.js';
import { count, weight } from './format.js';
import { Pages, pageSize } from './pages.js';
import { go, notePath, parsePath, selection, state } from './state.js';
import { Table } from './table.js';

class Neighbours {
  /** @type {TimedFunction[]} */
  #functions = [];
  #whole = 0;

  /** @param {string} label */
  constructor(label) {
    this.title = cell('name', label);
    this.label = label;
    this.table = new Table({
      label,
      columns: [cell('share', 'Share'), figureTitle('Total'), this.title],
      fill: (index, row) => {
        const func = this.#functions[index];
        row.append(shareCell(func.total, this.#whole), figureCell(func.total), nameCell(func));
      },
      moved: index =>
        choose({ func: this.#functions[index], facts: weight(this.#functions[index].total) }),
      activate: index => go({ path: String(this.#functions[index].fn) })
    });
  }

  /**
   * @param {TimedFunction[]} functions
   * @param {TimedFunction} [of]
   */
  show(functions, of) {
    this.#functions = functions;
    this.#whole = of?.total ?? 0;
    this.title.textContent = of ? `${this.label} of ${of.name}` : this.label;
    this.table.cursor = -1;
    this.table.reset(functions.length);
  }
}

export class FunctionsView {
  /** @type {Pages<TimedFunction>|undefined} */
  #pages;
  #total = 0;
  #slot = new Slot();
  #signal = AbortSignal.abort();
  #loads = 0;
  #callers = new Neighbours('Callers');
  #callees = new Neighbours('Callees');
  #sorters = { '': el('button', {}, 'Self'), total: el('button', {}, 'Total') };
  #table = new Table({
    label: 'Functions',
    columns: [
      cell('share', 'Share'),
      figureTitle(this.#sorters['']),
      cell('share', 'Share'),
      figureTitle(this.#sorters.total),
      cell('name', 'Function'),
      cell('module', 'Module')
    ],
    fill: (index, row) => {
      const func = this.#pages?.at(index);
      if (!func) return;
      row.append(
        shareCell(func.self, this.#total),
        figureCell(func.self),
        shareCell(func.total, this.#total),
        figureCell(func.total),
        nameCell(func),
        moduleCell(func)
      );
    },
    moved: () => this.#moved(),
    activate: () => toggleCode('source')
  });
  element = el(
    'div',
    { class: 'split' },
    this.#table.element,
    el('div', { class: 'neighbours' }, this.#callers.table.element, this.#callees.table.element)
  );

  constructor() {
    for (const [sort, button] of Object.entries(this.#sorters)) {
      button.onclick = () => go({ sort, path: '' });
    }
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const parameters = selection({ sort: state.sort || 'self', limit: pageSize });
    const { total, count: length, functions } = await ask('functions', parameters, signal);
    this.#signal = signal;
    this.#loads++;
    this.#total = total;
    this.#pages = new Pages(
      functions,
      async offset => (await ask('functions', { ...parameters, offset }, signal)).functions,
      () => {
        this.#table.reset();
        this.#moved();
      }
    );
    for (const [sort, button] of Object.entries(this.#sorters)) {
      if (button.parentElement) {
        button.parentElement.ariaSort = sort === state.sort ? 'descending' : null;
      }
    }
    // The function asked for may lie beyond the first page; its neighbours are shown all the same.
    const wanted = parsePath(state.path).at(-1);
    const listed = functions.some(func => func.fn === wanted);
    const fn =
      wanted !== undefined && (listed || length > functions.length) ? wanted : functions[0]?.fn;
    this.#table.reset(length);
    this.#table.show(functions.findIndex(func => func.fn === fn));
    this.#inspect(fn, functions[this.#table.cursor]);
    return length ? `${weight(total)} in ${count(length, 'function')}` : '';
  }

  #moved() {
    const func = this.#pages?.at(this.#table.cursor);
    if (!func) return;
    notePath([func.fn]);
    this.#inspect(func.fn, func);
  }

  /**
   * @param {number|undefined} fn
   * @param {TimedFunction} [known]
   */
  #inspect(fn, known) {
    choose(known && { func: known, facts: describe(known, this.#total) });
    this.#slot.run([this.#loads, fn], async signal => {
      const answer =
        fn === undefined
          ? undefined
          : await ask('neighbours', selection({ fn }), AbortSignal.any([signal, this.#signal]));
      this.#callers.show(answer?.callers ?? [], answer?.function);
      this.#callees.show(answer?.callees ?? [], answer?.function);
      if (answer && !known) {
        choose({ func: answer.function, facts: describe(answer.function, this.#total) });
      }
    });
  }
}
