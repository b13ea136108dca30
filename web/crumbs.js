// Says in words what is selected, with a way to take back each part.
import { setTransforms, transforms } from './actions.js';
import { ask } from './api.js';
import { el, focusView, part } from './dom.js';
import { count, number } from './format.js';
import { parseThreads, profile, threadName, threads } from './profile.js';
import { selectedRange } from './range.js';
import { go, state } from './state.js';

/** @type {Record<string, string>} */
const verbs = {
  f: 'Focus',
  s: 'Subtree',
  m: 'Merge',
  d: 'Drop',
  r: 'Collapse recursion',
  l: 'Collapse'
};

/**
 * @param {string} text
 * @param {() => void} [remove]
 */
function crumb(text, remove) {
  const item = el('li', {}, el('span', { title: text }, text));
  if (!remove) return item;
  const button = item.appendChild(el('button', { 'aria-label': `Remove ${text}` }, '×'));
  button.onclick = () => {
    remove();
    focusView(); // the button is about to go
  };
  return item;
}

function threadsCrumb() {
  const ids = [...parseThreads(state.threads)];
  const text = ids.length === 1 ? threadName(ids[0]) : count(ids.length, 'thread');
  if (ids.length < threads.size) return crumb(text, () => go({ threads: '' }));
  return crumb(ids.length > 1 ? `All ${text}` : text);
}

/** @param {AbortSignal} signal */
export async function loadCrumbs(signal) {
  const steps = transforms().map(step => ({
    kind: step[0],
    id: Number(step.slice(1).split('.').at(-1))
  }));
  const fn = steps
    .filter(({ kind }) => kind !== 'l')
    .map(({ id }) => id)
    .join(',');
  // The view reports a bad transform; its crumb must still be there to remove.
  const names = fn ? await ask('names', { fn }, signal).catch(() => null) : null;
  signal.throwIfAborted();
  const crumbs = [threadsCrumb()];
  if (state.zoom) crumbs.push(crumb('Zoomed', () => go({ zoom: '', from: '', to: '' })));
  if (state.from || state.to) {
    crumbs.push(
      crumb(`${selectedRange().map(number).join(' – ')} ms`, () => go({ from: '', to: '' }))
    );
  }
  steps.forEach(({ kind, id }, i) => {
    const named = kind === 'l' ? profile.libs[id] : names?.functions.find(({ fn }) => fn === id);
    const remove = () => setTransforms(transforms().toSpliced(i, 1));
    crumbs.push(crumb(`${verbs[kind] ?? kind}: ${named?.name ?? id}`, remove));
  });
  if (state.q) crumbs.push(crumb(`Search: ${state.q}`, () => go({ q: '' })));
  part('#crumbs').replaceChildren(...crumbs);
}
