// Starts the page, and renders it whenever the state changes: the URL, then a query, then a view.
import { attend, Slot } from './api.js';
import { ChartView } from './chart.js';
import { choose } from './chosen.js';
import { CodePane } from './code.js';
import { dark } from './colors.js';
import { loadCrumbs } from './crumbs.js';
import { el, field, part } from './dom.js';
import { FlameView } from './flame.js';
import { FunctionsView } from './functions.js';
import { showHeader } from './header.js';
import { installKeys } from './keys.js';
import { MarkersView } from './markers.js';
import { loadProfile, profile, threads } from './profile.js';
import './splitter.js';
import { go, jumps, onState, selection, state } from './state.js';
import { Timeline } from './timeline.js';
import { TreeView } from './tree.js';

/**
 * A View draws the state. `load` resolves to a summary of what it shows, or to "" if nothing.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(signal: AbortSignal) => Promise<string>} load
 * @property {() => void} focus
 */

/** `upright` views share their cursor, since a path means the same in them. @type {{id: string, title: string, upright?: boolean, make: () => View}[]} */
const tabs = [
  { id: 'tree', title: 'Call tree', upright: true, make: () => new TreeView(false) },
  { id: 'inverted', title: 'Inverted', make: () => new TreeView(true) },
  { id: 'flame', title: 'Flame graph', upright: true, make: () => new FlameView() },
  { id: 'chart', title: 'Stack chart', make: () => new ChartView() },
  { id: 'functions', title: 'Functions', make: () => new FunctionsView() },
  { id: 'markers', title: 'Markers', make: () => new MarkersView() },
];

const currentTab = () => Math.max(0, tabs.findIndex(({ id }) => id === state.view));

/** @param {number} index */
function showView(index) {
  if (index === currentTab()) return;
  go({ view: tabs[index].id, root: '', path: tabs[index].upright && tabs[currentTab()].upright ? state.path : '' });
}

function whyEmpty() {
  const all = [...threads.values()];
  if (state.view === 'markers') {
    return all.some((thread) => thread.markers) ? 'No markers in this selection. Press A for all threads.' : 'This profile has no markers.';
  }
  if (!profile.samples) return 'This profile has no samples. The program may have ended before the first was due.';
  if (['', 'cpu'].includes(state.time) && !all.some((thread) => thread.cpu)) return 'This profile has no CPU samples. Press t to see where it was blocked.';
  if (state.q) return `Nothing in this selection matches “${state.q}”.`;
  return `No ${state.time || 'CPU'} time in this selection. Widen it, or press t for another kind of time.`;
}

function installControls() {
  part('#tabs').append(...tabs.map(({ id, title }, index) => {
    const tab = el('button', { id: `tab-${id}`, role: 'tab', 'aria-controls': 'view', title: `${title} (${index + 1})` }, title);
    tab.onclick = () => showView(index);
    return tab;
  }));
  field('#time').onchange = () => go({ time: field('#time').value });
  for (const name of ['inlines', 'labels']) {
    field(`#${name}`).onchange = () => go({ [name]: field(`#${name}`).checked ? '' : '0', path: '', root: '' });
  }
  // One spell of typing is one step of history.
  let typing = false;
  field('#search').onblur = () => { typing = false; };
  field('#search').oninput = () => {
    go({ q: field('#search').value, path: '' }, typing);
    typing = true;
  };
}

function showControls() {
  [...part('#tabs').children].forEach((tab, index) => { tab.ariaSelected = String(index === currentTab()); });
  part('#view').setAttribute('aria-labelledby', `tab-${tabs[currentTab()].id}`);
  field('#time').value = state.time === 'cpu' ? '' : state.time;
  field('#inlines').checked = state.inlines !== '0';
  field('#labels').checked = state.labels !== '0';
  if (field('#search').value !== state.q) field('#search').value = state.q;
}

async function start() {
  await loadProfile();
  // A comparison is of whole profiles; otherwise the busiest thread is the likeliest interest.
  if (!location.search) go(profile.baseline ? { view: 'flame' } : { view: 'tree', threads: profile.busiest < 0 ? '' : String(profile.busiest) }, true);
  showHeader();
  installControls();
  const timeline = new Timeline();
  const code = new CodePane();
  const views = tabs.map(({ make }) => make());
  const slots = { view: new Slot(), crumbs: new Slot(), code: new Slot() };

  function render() {
    part('#error').hidden = true;
    showControls();
    timeline.update();
    const view = views[currentTab()];
    if (!view.element.isConnected) {
      for (const other of views) other.element.remove();
      part('#view').append(view.element);
      view.focus();
      choose();
    }
    const { sort, root, zoom, fn } = state;
    slots.view.run([currentTab(), selection(), sort, root, jumps, dark.matches], async (signal) => {
      const summary = await view.load(signal);
      part('#total').textContent = summary;
      part('#empty').textContent = summary ? '' : whyEmpty();
      part('#empty').hidden = !!summary;
    });
    slots.crumbs.run([selection(), zoom], loadCrumbs);
    slots.code.run([selection(), state.code, fn], (signal) => code.load(signal));
  }

  installKeys({ showView, focusView: () => views[currentTab()].focus(), focusTimeline: () => timeline.focus(), nextHot: (step) => code.nextHot(step) });
  onState(render);
  dark.addEventListener('change', render);
  render();
}

part('#retry').onclick = () => location.reload();
part('#reset').onclick = () => location.assign(location.pathname);
attend(start());
