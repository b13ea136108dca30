// What was recorded, and how far to trust it.
import { el, part } from './dom.js';
import { count, duration } from './format.js';
import { profile } from './profile.js';

export function showHeader() {
  const { problems, walks } = profile.quality;
  document.title = `${profile.product} – skink`;
  part('#command').textContent = part('#command').title = profile.command || profile.product;
  part('#facts').textContent = [
    profile.duration && duration(profile.duration),
    count(profile.samples, 'sample'),
    profile.sampler,
    profile.baseline && `compared with ${profile.baseline}`,
    walks > 0 && !problems.length && 'no problems with the data'
  ]
    .filter(Boolean)
    .join(' · ');
  part('#firefox').hidden = !/^https?:/.test(profile.firefoxURL);
  part('#firefox').setAttribute('href', profile.firefoxURL);
  part('#quality').hidden = !problems.length;
  part('#quality summary').replaceChildren(
    el('b', {}, `Data quality, ${count(problems.length, 'note')}: `),
    problems.map(({ title }) => title).join(' · ')
  );
  part('#quality dl').replaceChildren(
    ...problems.flatMap(({ title, detail, advice }) => [
      el('dt', {}, title),
      el('dd', { class: 'dim' }, detail),
      el('dd', {}, advice)
    ])
  );
}
