// Rows of boxes on a canvas, with pointer and keys, for the flame graph and the stack chart.
import { whereIs } from './chosen.js';
import { themed } from './colors.js';
import { clamp, el, surface } from './dom.js';
import { percent } from './format.js';
import { state } from './state.js';
import { showTip } from './tooltip.js';

const rowHeight = 20;
const headHeight = 24;
const textInset = 4;
const minTextWidth = 24;
const hatchPeriod = 4;
const swatchSize = 10;
const unmatchedAlpha = 0.45;
const minOverlap = 1e-9;

/**
 * `left` and `right` are shares of the width. A box is hatched if it is `filled` less than 1.
 * @typedef {{func: NamedFunction, depth: number, left: number, right: number, filled?: number}} Box
 */

/**
 * @template {Box} B
 * @typedef {object} Options
 * @property {string} label
 * @property {(box: B) => string} color
 * @property {(box: B) => string} facts
 * @property {(box: B) => void} moved
 * @property {(box: B) => void} activate Enter or a double click
 * @property {(width: number) => {x: number, text: string, color?: string}[]} head above the boxes
 */

/** @template {Box} B */
export class Graph {
  /** @type {B[][]} */
  #rows = [];
  /** @type {B|undefined} */
  #cursor;
  /** @type {B|undefined} */
  #hovered;
  #canvas = el('canvas');
  #extent = el('div', {}, this.#canvas);
  #options;

  /** @param {Options<B>} options */
  constructor(options) {
    this.#options = options;
    const element = el(
      'div',
      { class: 'graph', role: 'application', tabindex: '0', 'aria-label': options.label },
      this.#extent
    );
    this.element = element;
    element.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(element);
    element.onkeydown = event => this.#key(event);
    this.#canvas.onmousedown = event => this.#move(this.#at(event));
    this.#canvas.ondblclick = event => {
      const box = this.#at(event);
      if (box) options.activate(box);
    };
    this.#canvas.onmouseleave = () => this.#hover();
    this.#canvas.onmousemove = event => {
      const box = this.#at(event);
      showTip(event, box ? [box.func.name, options.facts(box), whereIs(box.func)] : []);
      this.#hover(box);
    };
  }

  /**
   * @param {B[]} boxes
   * @param {B} [cursor]
   */
  show(boxes, cursor) {
    this.#rows = [];
    for (const box of boxes.toSorted((a, b) => a.left - b.left)) {
      this.#rows[box.depth] ??= [];
      this.#rows[box.depth].push(box);
    }
    this.#extent.style.height = `${headHeight + this.#rows.length * rowHeight}px`;
    this.#hovered = undefined;
    this.element.scrollTop = 0;
    this.#reveal(cursor);
  }

  /**
   * Moves the cursor as the user would.
   * @param {B} [box]
   */
  #move(box) {
    if (!box) return;
    this.#reveal(box);
    this.#options.moved(box);
  }

  /** @param {B} [box] */
  #reveal(box) {
    this.#cursor = box;
    const y = (box?.depth ?? 0) * rowHeight;
    this.element.scrollTop = clamp(
      this.element.scrollTop,
      y + rowHeight + headHeight - this.element.clientHeight,
      y
    );
    this.#draw();
  }

  /** @param {B} [box] */
  #hover(box) {
    if (box === this.#hovered) return;
    this.#hovered = box;
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #at({ offsetX, offsetY }) {
    if (offsetY < headHeight) return;
    const x = offsetX / this.element.clientWidth;
    const depth = Math.floor((offsetY - headHeight + this.element.scrollTop) / rowHeight);
    return this.#rows[depth]?.find(box => box.left <= x && x < box.right);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const box = this.#cursor;
    if (!box || event.altKey || event.metaKey) return;
    const row = this.#rows[box.depth];
    /** @param {B} other */
    const overlap = other => Math.min(box.right, other.right) - Math.max(box.left, other.left);
    /** @param {number} depth */
    const widest = depth =>
      this.#rows[depth]
        ?.filter(other => overlap(other) > minOverlap)
        .sort((a, b) => overlap(b) - overlap(a))[0];
    switch (event.key) {
      case 'ArrowLeft':
        this.#move(row[row.indexOf(box) - 1]);
        break;
      case 'ArrowRight':
        this.#move(row[row.indexOf(box) + 1]);
        break;
      case 'ArrowUp':
      case 'k':
        this.#move(widest(box.depth - 1));
        break;
      case 'ArrowDown':
      case 'j':
        this.#move(widest(box.depth + 1));
        break;
      case 'Enter':
        this.#options.activate(box);
        break;
      default:
        return;
    }
    event.preventDefault();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    this.#canvas.style.height = `${height}px`;
    const context = surface(this.#canvas, width, height);
    context.font = '12px system-ui, sans-serif';
    context.textBaseline = 'middle';
    const [text, accent] = ['text', 'accent'].map(themed);
    const query = state.q.toLowerCase();
    const first = Math.floor(scrollTop / rowHeight);
    for (const box of this.#rows.slice(first, first + Math.ceil(height / rowHeight)).flat()) {
      const x = box.left * width;
      const y = headHeight + box.depth * rowHeight - scrollTop;
      const w = (box.right - box.left) * width;
      const { name, module, file, fn } = box.func;
      const matches = !query || [name, module, file].some(s => s.toLowerCase().includes(query));
      context.globalAlpha = matches ? 1 : unmatchedAlpha;
      context.fillStyle = this.#options.color(box);
      const { filled = 1 } = box;
      const hatched = filled < 1 && w > hatchPeriod;
      if (hatched) {
        for (let left = x; left < x + w - 1; left += hatchPeriod) {
          context.fillRect(left, y, clamp(filled * hatchPeriod, 1, hatchPeriod - 1), rowHeight - 1);
        }
      } else {
        context.fillRect(x, y, w > 2 ? w - 1 : w, rowHeight - 1);
      }
      context.globalAlpha = 1;
      if (w > minTextWidth) {
        context.fillStyle = text;
        const label = hatched ? `${name} (seen ${percent(filled, 1)} of the time)` : name;
        context.fillText(fit(context, label, w - 2 * textInset), x + textInset, y + rowHeight / 2);
      }
      if (box === this.#cursor || fn === this.#hovered?.func.fn) {
        context.strokeStyle = box === this.#cursor ? accent : text;
        context.lineWidth = box === this.#cursor ? 2 : 1;
        context.strokeRect(x + 1, y + 1, Math.max(1, w - 3), rowHeight - 3);
      }
    }
    context.clearRect(0, 0, width, headHeight);
    const top = (headHeight - swatchSize) / 2;
    for (const { x, text, color } of this.#options.head(width)) {
      context.fillStyle = color ?? themed('line');
      context.fillRect(x, top, color ? swatchSize : 1, color ? swatchSize : headHeight - top);
      context.fillStyle = themed('dim');
      context.fillText(text, x + (color ? swatchSize : 0) + textInset + 1, headHeight / 2 + 1);
    }
  }
}

/**
 * Cuts text to a width.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fit(context, text, width) {
  let shown = text;
  let { length } = text;
  while (length > 0) {
    const measured = context.measureText(shown).width;
    if (measured <= width) return shown;
    length = Math.min(length - 1, Math.floor((length * width) / measured));
    shown = `${text.slice(0, length)}…`;
  }
  return '';
}
