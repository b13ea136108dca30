// Starts the page, and renders it whenever the state changes: the URL, then a query, then a view.
import { attend, Slot } from './api.js';
import { ChartView } from './chart.js';
import { choose } from './chosen.js';
import { CodePane } from './code.js';
import { dark } from './colors.js';
import { loadCrumbs } from './crumbs.js';
import { el, field, focusView, part } from './dom.js';
import { FlameView } from './flame.js';
import { FunctionsView } from './functions.js';
import { showHeader } from './header.js';
import { installKeys } from './keys.js';
import { MarkersView } from './markers.js';
import { loadProfile, profile, threads } from './profile.js';
import './splitter.js';
import { go, jumps, selection, state } from './state.js';
import { Timeline } from './timeline.js';
import { TreeView } from './tree.js';

/**
 * A View draws the state. `load` resolves to a summary of what it shows, or to "" if nothing.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(signal: AbortSignal) => Promise<string>} load
 */

/**
 * `upright` views share their cursor, since a path means the same in them.
 * @type {{id: string, title: string, upright?: boolean, view: View}[]}
 */
const tabs = [
  { id: 'tree', title: 'Call tree', upright: true, view: new TreeView(false) },
  { id: 'inverted', title: 'Inverted', view: new TreeView(true) },
  { id: 'flame', title: 'Flame graph', upright: true, view: new FlameView() },
  { id: 'chart', title: 'Stack chart', view: new ChartView() },
  { id: 'functions', title: 'Functions', view: new FunctionsView() },
  { id: 'markers', title: 'Markers', view: new MarkersView() }
];

const currentTab = () => tabs.find(({ id }) => id === state.view) ?? tabs[0];

function whyEmpty() {
  const all = [...threads.values()];
  if (state.view === 'markers') {
    return all.some(thread => thread.markers)
      ? 'No markers in this selection. Press A for all threads.'
      : 'This profile has no markers.';
  }
  if (!profile.samples) {
    return 'This profile has no samples. The program may have ended before the first was due.';
  }
  if (['', 'cpu'].includes(state.time) && !all.some(thread => thread.cpu)) {
    return 'This profile has no CPU samples. Press t to see where it was blocked.';
  }
  if (state.q) return `Nothing in this selection matches “${state.q}”.`;
  return `No ${state.time || 'CPU'} time in this selection. Widen it, or press t for another kind of time.`;
}

function installControls() {
  tabs.forEach(({ id, title, upright }, index) => {
    const attributes = {
      id: `tab-${id}`,
      role: 'tab',
      'aria-controls': 'view',
      title: `${title} (${index + 1})`
    };
    part('#tabs').appendChild(el('button', attributes, title)).onclick = () => {
      const path = upright && currentTab().upright ? state.path : '';
      if (id !== currentTab().id) go({ view: id, root: '', path });
    };
  });
  field('#time').onchange = () => go({ time: field('#time').value });
  for (const name of ['inlines', 'labels']) {
    field(`#${name}`).onchange = () =>
      go({ [name]: field(`#${name}`).checked ? '' : '0', path: '', root: '' });
  }
  // One spell of typing is one step of history.
  let typing = false;
  field('#search').onblur = () => {
    typing = false;
  };
  field('#search').oninput = () => {
    go({ q: field('#search').value, path: '' }, typing);
    typing = true;
  };
}

function showControls() {
  const { id } = currentTab();
  for (const tab of part('#tabs').children) tab.ariaSelected = String(tab.id === `tab-${id}`);
  part('#view').setAttribute('aria-labelledby', `tab-${id}`);
  field('#time').value = state.time === 'cpu' ? '' : state.time;
  field('#inlines').checked = state.inlines !== '0';
  field('#labels').checked = state.labels !== '0';
  if (field('#search').value !== state.q) field('#search').value = state.q;
}

async function start() {
  await loadProfile();
  // A comparison is of whole profiles; otherwise the busiest thread is the likeliest interest.
  const busiest = profile.busiest < 0 ? '' : String(profile.busiest);
  if (!location.search) {
    go(profile.baseline ? { view: 'flame' } : { view: 'tree', threads: busiest }, true);
  }
  showHeader();
  installControls();
  const timeline = new Timeline();
  const code = new CodePane();
  const slots = { view: new Slot(), crumbs: new Slot(), code: new Slot() };

  function render() {
    part('#error').hidden = true;
    showControls();
    timeline.update();
    const { id, view } = currentTab();
    if (!view.element.isConnected) {
      for (const tab of tabs) tab.view.element.remove();
      part('#view').append(view.element);
      focusView();
      choose();
    }
    for (const unit of document.querySelectorAll('.unit')) {
      unit.textContent = profile.unit === 'ms' ? ' ms' : '';
    }
    const { sort, root, zoom, fn } = state;
    slots.view.run([id, selection(), sort, root, jumps(), dark.matches], async signal => {
      const summary = await view.load(signal);
      part('#total').textContent = summary;
      part('#empty').textContent = summary ? '' : whyEmpty();
      part('#empty').hidden = !!summary;
    });
    slots.crumbs.run([selection(), zoom], loadCrumbs);
    slots.code.run([selection(), state.code, fn], signal => code.load(signal));
  }

  installKeys(timeline, code);
  addEventListener('statechange', render);
  dark.addEventListener('change', render);
  render();
}

part('#retry').onclick = () => location.reload();
part('#reset').onclick = () => location.assign(location.pathname);
attend(start());
