// The cells that tables share.
import { ink } from './colors.js';
import { el } from './dom.js';
import { figure, percent } from './format.js';
import { state } from './state.js';

/**
 * @param {string} kind
 * @param {...(Node|string)} children
 */
export const cell = (kind, ...children) =>
  el('div', { class: kind, role: 'gridcell' }, ...children);

export const twisty = () => el('span', { class: 'twisty', 'aria-hidden': 'true' });

/**
 * The title of a column of figures. The page fills in their unit.
 * @param {Node|string} title
 */
export const figureTitle = title => cell('number', title, el('span', { class: 'unit' }));

/** @param {number} value */
export const figureCell = value => cell('number', figure(value));

/**
 * @param {number} value
 * @param {number} whole
 */
export function shareCell(value, whole) {
  const share = cell('share', value ? percent(value, whole) : '');
  share.style.setProperty('--share', percent(value, whole));
  return share;
}

/**
 * Text with the search's match marked.
 * @param {string} text
 */
export function marked(text) {
  const at = state.q ? text.toLowerCase().indexOf(state.q.toLowerCase()) : -1;
  if (at < 0) return [text];
  const end = at + state.q.length;
  return [text.slice(0, at), el('mark', {}, text.slice(at, end)), text.slice(end)];
}

/** @param {{name: string, category: number, label?: boolean, inlined?: boolean}} named */
export function nameCell({ name, category, label, inlined }) {
  const swatch = el('span', { class: 'swatch' });
  swatch.style.background = ink(category);
  const result = cell('name', swatch, el('bdi', { title: name }, ...marked(name)));
  if (label || inlined) result.append(el('span', { class: 'badge' }, label ? 'label' : 'inlined'));
  return result;
}

/** @param {{module: string}} func */
export const moduleCell = func => cell('module', ...marked(func.module));
