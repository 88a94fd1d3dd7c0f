// A table with search, a health filter and pages. Only one page of rows is ever
// in the document, so ten thousand cost no more to draw than a hundred.

import { h } from './dom.js';
import { number } from './format.js';
import { icon } from './icons.js';
import { param, setParams } from './route.js';
import { blank, mark, statuses } from './widgets.js';

/** @typedef {import('./dom.js').Content} Content */

const shortList = 8; // a list with a title needs no search up to this length
const minIDPrefix = 8; // fewer characters would match hidden IDs by chance

/**
 * @template T
 * @typedef {object} Table
 * @property {T[]} items
 * @property {(item: T) => string} key
 * @property {Record<string, (item: T) => Content>} columns by title
 * @property {(item: T) => import('./widgets.js').Status} [status] ailing items come first
 */

/** @template T @param {Table<T>} spec */
export function table({ items, key, columns, status }) {
  const cell = (item) => ([title, content], i) => (i === 0
    ? h('td', null, h('div.subject', null, status && mark(status(item)), content(item)))
    : h('td', { 'data-title': title }, content(item)));
  return h('div.table', null, h('table', null,
    h('thead', null, h('tr', null, Object.keys(columns).map((title) => h('th', { scope: 'col' }, title)))),
    h('tbody', null, items.map((item) => h('tr', { key: key(item) }, Object.entries(columns).map(cell(item)))))));
}

/**
 * @template T
 * @typedef {object} Search
 * @property {string} noun
 * @property {(item: T) => any[]} words what a search looks in
 * @property {(item: T) => string | undefined} [id] an ID that is not shown, which a search finds by its beginning
 * @property {Content} empty stands in for a list with no items
 * @property {string} [title] makes it one panel among others
 * @property {string} [param] sets its parameters in the address apart from another list's
 * @property {number} [pageSize]
 * @property {(items: T[]) => Content} [rows] draws a page of items, in place of a table
 */

/** @template T @param {Table<T> & Search<T>} spec */
export function list(spec) {
  const { noun, status, title, pageSize = 100, rows = (items) => table({ ...spec, items }) } = spec;
  const frame = (tools, ...content) => (title
    ? h('section.panel', { key: title }, h('header', null, h('h2', null, title), tools), content)
    : [tools && h('div.toolbar', null, tools), h('section.panel', null, content)]);
  if (spec.items.length === 0) return frame(null, spec.empty);

  const view = viewOf(spec.param);
  const found = matching(spec.items, spec.words, spec.id, view.q);
  const byStatus = status && Map.groupBy(found, status);
  const wanted = statuses.includes(view.health) ? [view.health] : statuses;
  const shown = byStatus ? wanted.flatMap((name) => byStatus.get(name) ?? []) : found;
  const page = Math.max(1, Math.min(parseInt(view.page, 10) || 1, Math.ceil(shown.length / pageSize)));
  const searchable = !title || spec.items.length > shortList || view.q || view.health;

  return frame(searchable && [searchBox(noun, view), byStatus && healthFilter(byStatus, found.length, view)],
    shown.length === 0 ? noMatch(noun, view) : rows(shown.slice((page - 1) * pageSize, page * pageSize)),
    shown.length > pageSize && pager(page, pageSize, shown.length, view));
}

/** Reads a list's search, filter and page from the address, and gives a way to change them. @param {string} [prefix] */
function viewOf(prefix) {
  const named = (name) => (prefix ? `${prefix}-${name}` : name);
  const set = (changes) => setParams(Object.fromEntries(Object.entries(changes).map(([name, value]) => [named(name), value])));
  return { q: param(named('q')), health: param(named('health')), page: param(named('page')), set };
}

/** Returns the items that a search finds. @template T @param {T[]} items @param {Search<T>['words']} words @param {Search<T>['id']} [id] */
export function matching(items, words, id, query = param('q')) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  return terms.length === 0 ? items : items.filter((item) => {
    const text = words(item).flat().join(' ').toLowerCase();
    return terms.every((term) => text.includes(term) || (term.length >= minIDPrefix && id?.(item)?.toLowerCase().startsWith(term)));
  });
}

/** @param {string} noun */
export function searchBox(noun, view = viewOf()) {
  const oninput = (event) => view.set({ q: event.target.value, page: '' });
  return h('label.search', null, icon('search'),
    h('input', { type: 'search', value: view.q, oninput, placeholder: `Search ${noun}`, 'aria-label': `Search ${noun}`, spellcheck: 'false' }),
    h('kbd', null, '/'));
}

function healthFilter(byStatus, total, view) {
  const choice = (health, n) => h('button',
    { type: 'button', 'aria-pressed': String(view.health === health), onclick: () => view.set({ health, page: '' }) },
    health && h('span.dot', { class: health }), health || 'all', h('span.muted', null, number(n)));
  return h('div.choices', { role: 'group', 'aria-label': 'Health' },
    choice('', total), statuses.map((name) => choice(name, byStatus.get(name)?.length ?? 0)));
}

function noMatch(noun, view) {
  return blank('search', `No ${noun} match`, 'Try fewer words, or another filter.',
    h('button', { type: 'button', onclick: () => view.set({ q: '', health: '', page: '' }) }, 'Show all'));
}

function pager(page, pageSize, total, view) {
  const last = Math.min(page * pageSize, total);
  const turn = (label, to, disabled) => h('button', { type: 'button', disabled, onclick: ({ target }) => {
    view.set({ page: to > 1 && to });
    target.closest('.panel').scrollIntoView();
  } }, label);
  return h('footer.pager', null,
    h('span.muted', null, `${number((page - 1) * pageSize + 1)}–${number(last)} of ${number(total)}`),
    turn('Previous', page - 1, page === 1), turn('Next', page + 1, last === total));
}
