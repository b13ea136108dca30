// The colours of categories and of differences, in the light and the dark.
import { profile } from './profile.js';

export const dark = matchMedia('(prefers-color-scheme: dark)');

/**
 * Hue and saturation, by the Firefox Profiler's names.
 * @type {Record<string, number[]>}
 */
const tones = {
  yellow: [43, 88],
  orange: [16, 88],
  red: [355, 78],
  lightred: [350, 70],
  purple: [268, 65],
  magenta: [315, 62],
  green: [140, 50],
  blue: [212, 80],
  lightblue: [195, 70],
  brown: [26, 38],
  grey: [220, 8]
};
const hueShifts = [0, 8, -8, 4, -4];
const [moreHue, lessHue] = [4, 214];

/** @param {number} category */
const tone = category => tones[profile.categories[category]?.color] ?? tones.grey;

/**
 * A strong colour, for graphs and swatches.
 * @param {number} category
 */
export function ink(category) {
  const [hue, saturation] = tone(category);
  return `hsl(${hue} ${saturation * (dark.matches ? 0.8 : 1)}% 55%)`;
}

/**
 * A colour to write on. Libraries differ a little in hue, and functions in lightness.
 * @param {number} category
 * @param {{fn: number, lib: number}} func
 */
export function wash(category, { fn, lib }) {
  const [hue, saturation] = tone(category);
  const shifted = hue + (lib < 0 ? 0 : hueShifts[lib % hueShifts.length]);
  const shade = (fn * 5) % 8;
  return dark.matches
    ? `hsl(${shifted} ${saturation * 0.62}% ${25 + shade}%)`
    : `hsl(${shifted} ${saturation}% ${71 + shade}%)`;
}

/**
 * Red for more than before and blue for less, stronger as the change grows.
 * @param {number} before
 * @param {number} now
 */
export function difference(before, now) {
  const change = (now - before) / Math.max(now, before);
  const strength = Math.min(1, Math.abs(change) * 2);
  const lightness = dark.matches ? 26 + strength * 12 : 89 - strength * 19;
  return `hsl(${change > 0 ? moreHue : lessHue} ${strength * 80}% ${lightness}%)`;
}

/**
 * One of page.css's colours.
 * @param {string} name
 */
export const themed = name =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
