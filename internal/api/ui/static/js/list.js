// A table with search, a health filter and pages. Only one page of rows is ever
// in the document, so ten thousand cost no more to draw than a hundred.

import { h } from './dom.js';
import { number } from './format.js';
import { icon } from './icons.js';
import { param, setParams } from './route.js';
import { blank, mark } from './widgets.js';

const pageSize = 100;
const statuses = ['critical', 'warning', 'passing'];

/**
 * @template T
 * @typedef {object} Table
 * @property {T[]} items
 * @property {(item: T) => string} key
 * @property {Record<string, (item: T) => import('./dom.js').Content>} columns by title
 * @property {(item: T) => import('./widgets.js').Status} [status] ailing items come first
 */

/** @template T @param {Table<T>} spec */
export function table({ items, key, columns, status }) {
  const cells = Object.values(columns);
  const row = (item) => h('tr', { key: key(item) },
    cells.map((cell, i) => h('td', null, i === 0 ? h('div.subject', null, status && mark(status(item)), cell(item)) : cell(item))));
  return h('div.table', null, h('table', null,
    h('thead', null, h('tr', null, Object.keys(columns).map((title) => h('th', { scope: 'col' }, title)))),
    h('tbody', null, items.map(row))));
}

/**
 * @template T
 * @param {Table<T> & {noun: string, words: (item: T) => any[], empty: Node}} spec
 *   words gives what a search looks in, and empty stands in for a list with no items
 */
export function list(spec) {
  const { noun, words, status } = spec;
  if (spec.items.length === 0) return h('section.panel', null, spec.empty);

  const terms = param('q').toLowerCase().split(/\s+/).filter(Boolean);
  const found = terms.length === 0 ? spec.items : spec.items.filter((item) => {
    const text = words(item).flat().join(' ').toLowerCase();
    return terms.every((term) => text.includes(term));
  });
  const byStatus = status && Map.groupBy(found, status);
  const wanted = statuses.includes(param('health')) ? [param('health')] : statuses;
  const shown = byStatus ? wanted.flatMap((name) => byStatus.get(name) ?? []) : found;
  const page = Math.max(1, Math.min(parseInt(param('page'), 10) || 1, Math.ceil(shown.length / pageSize)));

  return [
    h('div.toolbar', null, searchBox(noun), byStatus && healthFilter(byStatus, found.length)),
    h('section.panel', null,
      shown.length === 0 ? noMatch(noun) : table({ ...spec, items: shown.slice((page - 1) * pageSize, page * pageSize) }),
      shown.length > pageSize && pager(page, shown.length)),
  ];
}

function searchBox(noun) {
  const oninput = (event) => setParams({ q: event.target.value, page: '' });
  return h('label.search', null, icon('search'),
    h('input', { type: 'search', value: param('q'), oninput, placeholder: `Search ${noun}`, 'aria-label': `Search ${noun}`, spellcheck: 'false' }),
    h('kbd', null, '/'));
}

function healthFilter(byStatus, total) {
  const choice = (health, n) => h('button',
    { type: 'button', 'aria-pressed': String(param('health') === health), onclick: () => setParams({ health, page: '' }) },
    health && h('span.dot', { class: health }), health || 'all', h('span.muted', null, number(n)));
  return h('div.choices', { role: 'group', 'aria-label': 'Health' },
    choice('', total), statuses.map((name) => choice(name, byStatus.get(name)?.length ?? 0)));
}

function noMatch(noun) {
  return blank('search', `No ${noun} match`, 'Try fewer words, or another filter.',
    h('button', { type: 'button', onclick: () => setParams({ q: '', health: '', page: '' }) }, 'Show all'));
}

function pager(page, total) {
  const last = Math.min(page * pageSize, total);
  const turn = (label, to, disabled) => h('button', { type: 'button', disabled, onclick: () => {
    setParams({ page: to > 1 && to });
    scrollTo(0, 0);
  } }, label);
  return h('footer.pager', null,
    h('span.muted', null, `${number((page - 1) * pageSize + 1)}–${number(last)} of ${number(total)}`),
    turn('Previous', page - 1, page === 1), turn('Next', page + 1, last === total));
}
