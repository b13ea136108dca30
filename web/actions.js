// What can be done with the chosen function.
/** @import {Choice} from './chosen.js' */
import { chosen } from './chosen.js';
import { go, parsePath, state } from './state.js';

export const transforms = () => (state.tx ? state.tx.split('~') : []);

/**
 * Sets the transforms. Paths through the old tree mean nothing in the new one.
 * @param {string[]} steps
 * @param {number[]} path
 */
export const setTransforms = (steps, path = []) =>
  go({ tx: steps.join('~'), root: '', path: path.join('.') });

/**
 * @param {string} step
 * @param {number[]} [path]
 */
function transform(step, path) {
  if (transforms().at(-1) !== step) setTransforms([...transforms(), step], path);
}

export const closeCode = () => go({ code: '', fn: '' });

/**
 * Opens the chosen function's code, or closes it if it is open.
 * @param {string} code
 */
export function toggleCode(code) {
  const fn = chosen()?.func.fn.toString();
  if (state.code === code && state.fn === fn) {
    closeCode();
  } else if (fn) {
    go({ code, fn });
  }
}

/**
 * @typedef {object} Action
 * @property {string} key
 * @property {string} title
 * @property {(choice: Choice) => void} run
 * @property {(choice: Choice) => unknown} [applies]
 */

/** @type {Action[]} */
export const actions = [
  { key: 'f', title: 'Focus on the function', run: ({ func }) => transform(`f${func.fn}`) },
  {
    key: 'F',
    title: 'Focus on this subtree only',
    run: ({ path }) => transform(`s${path?.join('.')}`),
    applies: ({ path }) => path
  },
  {
    key: 'm',
    title: 'Merge into its callers',
    run: ({ func }) =>
      transform(
        `m${func.fn}`,
        parsePath(state.path).filter(fn => fn !== func.fn)
      )
  },
  { key: 'd', title: 'Drop samples with it', run: ({ func }) => transform(`d${func.fn}`) },
  { key: 'r', title: 'Collapse its recursion', run: ({ func }) => transform(`r${func.fn}`) },
  {
    key: 'c',
    title: 'Collapse its library',
    run: ({ func }) => transform(`l${func.lib}`),
    applies: ({ func }) => func.lib >= 0
  },
  { key: 's', title: 'Show source', run: () => toggleCode('source') },
  { key: 'a', title: 'Show assembly', run: () => toggleCode('assembly') },
  {
    key: 'b',
    title: 'Show callers and callees',
    run: ({ func }) => go({ view: 'functions', root: '', path: String(func.fn), code: '', fn: '' })
  },
  {
    key: 'y',
    title: 'Copy its name',
    run: ({ func }) => navigator.clipboard.writeText(func.name),
    applies: () => navigator.clipboard
  }
];

/**
 * What runs an action on the chosen function, if it applies to it.
 * @param {Action} action
 */
export function runner({ run, applies = () => true }) {
  const choice = chosen();
  return choice && applies(choice) ? () => run(choice) : undefined;
}
