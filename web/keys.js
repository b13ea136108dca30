// The keys that work everywhere, and the sheet that lists all keys.
import { actions, setTransforms, subject, transforms } from './actions.js';
import { el, field, part, within } from './dom.js';
import { closeMenu, openMenu } from './menu.js';
import { clearRange, nudgeRange, zoomIn } from './range.js';
import { go, state } from './state.js';

/** A key with nothing to run is handled by a view. @typedef {[key: string, title: string, run?: () => void]} Key */

function escape() {
  if (state.code) go({ code: '', fn: '' });
  else if (state.root) go({ root: '' });
  else if (state.q) go({ q: '' });
  else clearRange();
}

/** @param {{showView: (index: number) => void, focusView: () => void, focusTimeline: () => void, nextHot: (step: number) => void}} page */
export function installKeys(page) {
  const sheet = /** @type {HTMLDialogElement} */ (part('#keys'));
  /** @type {Record<string, Key[]>} */
  const groups = {
    Page: [
      ['1 … 6', 'Choose a view'],
      ['/', 'Search', () => field('#search').select()],
      ['t', 'CPU, blocked or wall time', () => go({ time: { '': 'blocked', cpu: 'blocked', blocked: 'wall' }[state.time] ?? '' })],
      ['i', 'Inlined frames on or off', () => field('#inlines').click()],
      ['l', 'Labels on or off', () => field('#labels').click()],
      ['u', 'Remove the last transform', () => setTransforms(transforms().slice(0, -1))],
      ['Escape', 'Close the code, or clear zoom, search, range', escape],
      ['!', 'Data quality', () => part('#quality').toggleAttribute('open')],
      ['?', 'This sheet', () => sheet.showModal()],
    ],
    Timeline: [
      ['g', 'Go to the timeline, or back', () => (document.activeElement?.closest('#timeline') ? page.focusView() : page.focusTimeline())],
      ['Enter, click', 'Choose a thread; with Shift, a run of them'],
      ['Space, Ctrl-click', 'Add or remove a thread'],
      ['A', 'Choose all threads', () => go({ threads: '' })],
      ['+', 'Narrow the range', () => nudgeRange(0, 0.5)],
      ['-', 'Widen the range', () => nudgeRange(0, 2)],
      ['[', 'Move the range back', () => nudgeRange(-0.5, 1)],
      [']', 'Move the range on', () => nudgeRange(0.5, 1)],
      ['z', 'Zoom to the range', zoomIn],
      ['Z', 'Zoom out', () => go({ zoom: '' })],
    ],
    Views: [
      ['↑ ↓ ← →', 'Move, close and open'],
      ['*', 'Open the hottest path below'],
      ['Enter', 'Show source; zoom to a box or a marker'],
      ['o', 'Order functions by self or total', () => state.view === 'functions' && go({ sort: state.sort ? '' : 'total', path: '' })],
      ['n', 'Next line of code with time', () => page.nextHot(1)],
      ['N', 'Previous line of code with time', () => page.nextHot(-1)],
    ],
    'The chosen function': [
      ...actions.map((action) => /** @type {Key} */ ([action.key, action.title, () => {
        const choice = subject(action);
        if (choice) action.run(choice);
      }])),
      ['.', 'All of these in a menu', () => openMenu()],
    ],
  };
  part('#keys > div').append(...Object.entries(groups).map(([title, keys]) => el('section', {}, el('h3', {}, title),
    el('dl', {}, ...keys.flatMap(([key, text]) => [el('dt', {}, el('kbd', {}, key)), el('dd', {}, text)])))));
  part('#help').onclick = () => sheet.showModal();

  const handlers = new Map(Object.values(groups).flat().map(([key, , run]) => [key, run]));
  for (let i = 0; i < 6; i++) handlers.set(String(i + 1), () => page.showView(i));
  addEventListener('keydown', (event) => {
    // Many keyboards need AltGr or Option for brackets, and Windows reports AltGr as Control with Alt.
    const shortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && /^\w$/.test(event.key));
    if (event.defaultPrevented || shortcut || sheet.open) return;
    if (within(event, 'input[type=search]')) {
      if (['Enter', 'Escape', 'ArrowDown'].includes(event.key) && !event.isComposing) {
        event.preventDefault();
        (within(event, '#filter') ? page.focusTimeline : page.focusView)();
      }
      return;
    }
    const run = handlers.get(event.key);
    if (!run) return;
    event.preventDefault();
    if (!closeMenu() || event.key !== 'Escape') run();
  });
}
