// The context menu of the chosen function.
import { actions, runner } from './actions.js';
import { chosen } from './chosen.js';
import { el, float, part, within } from './dom.js';

const offsetInRow = 320;
const rightButton = 2;
const menu = part('#menu');
/**
 * Where the focus was before the menu took it.
 * @type {Element|null}
 */
let opener = null;

/**
 * Opens the menu at a point, or else by the cursor.
 * @param {{x: number, y: number}} [at]
 */
export function openMenu(at) {
  if (!chosen()) return;
  const row = document.querySelector('#view :focus .cursor')?.getBoundingClientRect();
  const { x, y } =
    at ??
    (row ? { x: row.left + offsetInRow, y: row.bottom } : part('#actions').getBoundingClientRect());
  menu.replaceChildren(
    ...actions.map(action => {
      const item = el('button', { role: 'menuitem' }, action.title, el('kbd', {}, action.key));
      const run = runner(action);
      item.disabled = !run;
      item.onclick = () => {
        closeMenu();
        run?.();
      };
      return item;
    })
  );
  opener = document.activeElement;
  menu.showPopover();
  float(menu, x, y);
  part('#menu button').focus();
}

/** Reports whether it was open. */
export function closeMenu() {
  if (!menu.matches(':popover-open')) return false;
  menu.hidePopover();
  if (opener instanceof HTMLElement) opener.focus();
  return true;
}

menu.addEventListener('keydown', event => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const items = [...menu.querySelectorAll('button')].filter(item => !item.disabled);
  const at = items.findIndex(item => item === document.activeElement);
  items.at((at + step) % items.length)?.focus();
  event.preventDefault();
});
addEventListener('pointerdown', event => within(event, '#menu') || closeMenu());
part('#actions').onclick = () => openMenu();
part('#view').oncontextmenu = event => {
  if (!chosen() || event.shiftKey) return;
  event.preventDefault();
  openMenu(event.button === rightButton ? event : undefined);
};
