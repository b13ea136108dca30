// The one tooltip.
import { el, float, part } from './dom.js';

const offset = { x: 12, y: 16 };
const tip = part('#tip');

/**
 * Shows lines by the pointer; with none, hides.
 * @param {MouseEvent} event
 * @param {string[]} lines
 */
export function showTip(event, lines) {
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.filter(Boolean).map(line => el('div', {}, line)));
  float(tip, event.clientX + offset.x, event.clientY + offset.y);
}

for (const type of ['pointerout', 'pointerdown', 'keydown', 'scroll']) {
  addEventListener(
    type,
    () => {
      tip.hidden = true;
    },
    true
  );
}
