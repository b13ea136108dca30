// The handle that sets the timeline's height.
import { clamp, part } from './dom.js';

const splitter = part('#splitter');
const timeline = part('#timeline');

/** @param {number} change */
function grow(change) {
  const height = clamp(timeline.offsetHeight + change, 28, innerHeight * 0.75);
  timeline.style.maxHeight = `${height}px`;
  splitter.ariaValueNow = String(Math.round((100 * height) / innerHeight));
}

splitter.addEventListener('pointerdown', (event) => splitter.setPointerCapture(event.pointerId));
splitter.addEventListener('pointermove', (event) => {
  if (splitter.hasPointerCapture(event.pointerId)) grow(event.clientY - splitter.offsetTop);
});
splitter.addEventListener('keydown', (event) => {
  const change = { ArrowUp: -30, ArrowDown: 30 }[event.key];
  if (change) grow(change);
});
