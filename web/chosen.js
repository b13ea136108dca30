// The function that keys and the menu act on, shown at the foot of the page.
import { el, field, part } from './dom.js';
import { percent, weight } from './format.js';

/**
 * `path` leads from a root of the call tree to the function, in the views that know it.
 * @typedef {{func: NamedFunction, facts: string, path?: number[]}} Choice
 */

const maxNameLength = 100;
/** @type {Choice|undefined} */
let current;

export const chosen = () => current;

/** @param {NamedFunction} func */
export const whereIs = func => [func.module, func.file].filter(Boolean).join(' · ');

/**
 * @param {Times} weights
 * @param {number} whole
 */
export const describe = ({ self, total }, whole) =>
  `total ${weight(total)} (${percent(total, whole)}) · self ${weight(self)}`;

/** @param {Choice} [choice] */
export function choose(choice) {
  current = choice;
  field('#actions').disabled = !choice;
  if (!choice) return part('#chosen').replaceChildren();
  const { func, facts } = choice;
  const name =
    func.name.length > maxNameLength ? `${func.name.slice(0, maxNameLength)}…` : func.name;
  part('#chosen').replaceChildren(
    el('b', { title: func.name }, name),
    el('span', {}, facts),
    el('span', { class: 'dim' }, whereIs(func))
  );
}
