// The one tooltip.
import { el, float, part } from './dom.js';

const tip = part('#tip');

/** Shows lines by the pointer; with none, hides. @param {MouseEvent} event @param {string[]} lines */
export function showTip(event, lines) {
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => el('div', {}, line)));
  float(tip, event.clientX + 12, event.clientY + 16);
}

for (const type of ['pointerout', 'pointerdown', 'keydown', 'scroll']) addEventListener(type, () => { tip.hidden = true; }, true);
