// The handle that sets the timeline's height.
import { clamp, part } from './dom.js';

const minHeight = 28;
const maxShare = 0.75;
const keyStep = 30;
const splitter = part('#splitter');
const timeline = part('#timeline');

/** @param {number} change */
function grow(change) {
  const height = clamp(timeline.offsetHeight + change, minHeight, innerHeight * maxShare);
  timeline.style.maxHeight = `${height}px`;
  splitter.ariaValueNow = String(Math.round((100 * height) / innerHeight));
}

splitter.addEventListener('pointerdown', event => splitter.setPointerCapture(event.pointerId));
splitter.addEventListener('pointermove', event => {
  if (splitter.hasPointerCapture(event.pointerId)) grow(event.clientY - splitter.offsetTop);
});
splitter.addEventListener('keydown', event => {
  const change = { ArrowUp: -keyStep, ArrowDown: keyStep }[event.key];
  if (change) grow(change);
});
