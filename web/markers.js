// The table of markers.
import { ask } from './api.js';
import { cell, marked, nameCell } from './cells.js';
import { choose } from './chosen.js';
import { count, duration } from './format.js';
import { Pages, pageSize } from './pages.js';
import { threadName } from './profile.js';
import { selectRange } from './range.js';
import { selection } from './state.js';
import { Table } from './table.js';

export class MarkersView {
  /** @type {Pages<Marker>|undefined} */
  #pages;
  #table = new Table({
    label: 'Markers',
    columns: [
      cell('number', 'Start ms'),
      cell('number', 'Duration'),
      cell('name', 'Name'),
      cell('text', 'Text'),
      cell('module', 'Thread')
    ],
    fill: (index, row) => {
      const marker = this.#pages?.at(index);
      if (!marker) return;
      row.title = marker.text;
      row.append(
        cell('number', marker.start.toFixed(2)),
        cell('number', marker.instant ? '' : duration(marker.end - marker.start)),
        nameCell(marker),
        cell('text', ...marked(marker.text)),
        cell('module', threadName(marker.thread))
      );
    },
    activate: index => {
      const marker = this.#pages?.at(index);
      if (marker) selectRange(marker.start, marker.end);
    }
  });
  element = this.#table.element;

  /** @param {AbortSignal} signal */
  async load(signal) {
    const parameters = selection({ limit: pageSize });
    const answer = await ask('markers', parameters, signal);
    this.#pages = new Pages(
      answer.markers,
      async offset => (await ask('markers', { ...parameters, offset }, signal)).markers,
      () => this.#table.reset()
    );
    this.#table.reset(answer.count);
    this.#table.show(0);
    choose();
    return answer.count ? count(answer.count, 'marker') : '';
  }
}
