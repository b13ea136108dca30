// The page's state, which is the URL's query. An absent parameter reads as "".
// The window gets a "statechange" event when there is something new to show.

const selectionKeys = /** @type {const} */ ([
  'measure',
  'time',
  'threads',
  'from',
  'to',
  'q',
  'inlines',
  'labels',
  'tx'
]);
const keys = /** @type {const} */ ([
  'view',
  ...selectionKeys,
  'zoom',
  'order',
  'sort',
  'root',
  'path',
  'code',
  'fn'
]);
/** @typedef {Record<typeof keys[number], string>} State */

function read() {
  const query = new URLSearchParams(location.search);
  return /** @type {State} */ (Object.fromEntries(keys.map(key => [key, query.get(key) ?? ''])));
}

/**
 * Only this module changes it.
 * @type {Readonly<State>}
 */
export const state = read();
const restMs = 300;
let unsaved = 0;
let jumpCount = 0;

/** Counts the changes of `path` that a view has to follow: all but those of its own cursor. */
export const jumps = () => jumpCount;

/** @param {State} next */
function enter(next) {
  if (next.path !== state.path) jumpCount++;
  Object.assign(state, next);
}

function url() {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return `?${query}`.replaceAll('%2C', ',').replaceAll('%7E', '~');
}

function save() {
  clearTimeout(unsaved);
  history.replaceState(null, '', url());
}

const notify = () => dispatchEvent(new Event('statechange'));

/**
 * Takes a step that Back undoes, or with `amend` changes the last one.
 * @param {Partial<State>} change
 */
export function go(change, amend = false) {
  if (keys.every(key => (change[key] ?? state[key]) === state[key])) return;
  if (!amend) save();
  enter({ ...state, ...change });
  if (amend) {
    save();
  } else {
    history.pushState(null, '', url());
  }
  notify();
}

/**
 * Notes where a view's cursor is. Browsers ration history calls, so the URL follows when it rests.
 * @param {number[]} path
 */
export function notePath(path) {
  Object.assign(state, { path: path.join('.') });
  clearTimeout(unsaved);
  unsaved = setTimeout(save, restMs);
}

/** The parameters that say which samples count, and any others. */
export const selection = (others = {}) => ({
  ...Object.fromEntries(selectionKeys.map(key => [key, state[key]])),
  ...others
});

/** @param {string} path */
export const parsePath = path => (path ? path.split('.').map(Number) : []);

addEventListener('popstate', () => {
  clearTimeout(unsaved);
  enter(read());
  notify();
});
