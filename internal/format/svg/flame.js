'use strict';
const area = document.getElementById('boxes');
const statusLine = document.getElementById('status');
const help = 'Click a box or use the arrow keys to zoom. Press / to search, and Esc to reset.';
const minTextPixels = 24;

// Boxes come in tree order, so a box's subtree is the range from it to its end.
const open = [];
const boxes = Array.from(area.children, (element, index) => {
  const number = (name) => parseFloat(element.getAttribute(name));
  const box = { element, index, end: area.childElementCount, x: number('x'), y: number('y'), width: number('width'), children: [] };
  box.name = element.lastChild.textContent.toLowerCase();
  while (open.length > 0 && open.at(-1).y >= box.y) open.pop().end = index;
  box.parent = open.at(-1);
  box.parent?.children.push(box);
  open.push(box);
  element.onclick = () => zoom(box);
  element.onmouseenter = () => describe(box);
  return box;
});
let focused = boxes[0];

function describe(box) {
  const [name, figures] = box.element.firstChild.textContent.split('\n');
  statusLine.textContent = box.parent ? `${figures}: ${name}` : help;
}

function zoom(to) {
  focused = to;
  const pixels = innerWidth * 0.98;
  for (const box of boxes) {
    const caller = box.index < to.index && box.end > to.index;
    const shown = caller || (box.index >= to.index && box.index < to.end);
    const { classList } = box.element;
    classList.toggle('hidden', !shown);
    if (!shown) continue;
    const width = caller ? 1 : box.width / to.width;
    box.element.setAttribute('x', `${caller ? 0 : (100 * (box.x - to.x)) / to.width}%`);
    box.element.setAttribute('width', `${100 * width}%`);
    classList.toggle('caller', caller);
    classList.toggle('narrow', width * pixels < minTextPixels);
  }
  describe(to);
}

// A match inside another counts once.
function search() {
  const wanted = input.value.trim().toLowerCase();
  let share = 0;
  let counted = 0;
  for (const box of boxes.slice(1)) {
    const match = wanted !== '' && box.name.includes(wanted);
    box.element.classList.toggle('match', match);
    if (match && box.index >= counted) {
      share += box.width;
      counted = box.end;
    }
  }
  found.textContent = wanted === '' ? '' : counted === 0 ? 'No match' : `${share.toFixed(2)}% of all`;
}

const [form, found, input] = ['form', 'output', 'input'].map((tag) => document.createElementNS('http://www.w3.org/1999/xhtml', tag));
Object.assign(input, { type: 'search', placeholder: 'Search functions', ariaLabel: 'Search functions', oninput: search });
form.onsubmit = (event) => { event.preventDefault(); input.blur(); };
form.append(found, input);
const holder = document.createElementNS(area.namespaceURI, 'foreignObject');
for (const [name, value] of Object.entries({ x: '50%', y: 10, width: '50%', height: 34 })) holder.setAttribute(name, value);
holder.append(form);
area.after(holder);

addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    input.value = '';
    input.blur();
    search();
    zoom(boxes[0]);
    return;
  }
  if (event.target === input || event.altKey || event.ctrlKey || event.metaKey) return;
  const siblings = focused.parent?.children ?? [];
  const at = siblings.indexOf(focused);
  const to = { ArrowUp: focused.parent, ArrowDown: focused.children[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] }[event.key];
  if (to) zoom(to);
  else if (event.key === '/') input.focus();
  else return;
  event.preventDefault();
});
area.onmouseleave = () => describe(focused);
addEventListener('resize', () => zoom(focused));
zoom(focused);
