// Drawing what differs between two texts, line by line.

import { diffArrays } from '../third_party/diff/diff/array.js';
import { h } from './dom.js';
import { count } from './format.js';

const contextLines = 3;
const maxRows = 2000;
const timeoutMs = 300;

/** @typedef {{sign: '+' | '-' | ' ', text: string} | {skipped: number}} Row */

let last = {}; // pages are drawn far more often than their texts change

/** @param {string} before @param {string} after */
export function diff(before, after) {
  if (last.before !== before || last.after !== after) last = { before, after, rows: compare(before, after) };
  const { rows } = last;
  return h('div.diff', { tabindex: 0, role: 'group', 'aria-label': 'Differences' },
    rows.slice(0, maxRows).map(drawRow),
    rows.length > maxRows && h('div.skipped', null, `${count(rows.length - maxRows, 'more line')} not shown`));
}

addEventListener('signout', () => { last = {}; });

/** @param {string} text */
const linesOf = (text) => (text === '' ? [] : text.split('\n'));

/** @returns {Row[]} */
function compare(before, after) {
  const [old, now] = [linesOf(before), linesOf(after)];
  // Texts that are too unlike to compare in time count as replaced whole.
  const parts = diffArrays(old, now, { timeout: timeoutMs }) ?? [{ removed: true, value: old }, { added: true, value: now }];
  return parts.flatMap(({ added, removed, value }, i) => {
    if (added || removed) return value.map((text) => ({ sign: added ? '+' : '-', text }));
    const rows = value.map((text) => ({ sign: ' ', text }));
    const head = i === 0 ? 0 : contextLines;
    const tail = i === parts.length - 1 ? 0 : contextLines;
    const skipped = rows.length - head - tail;
    return skipped > 1 ? rows.toSpliced(head, skipped, { skipped }) : rows;
  });
}

/** @param {Row} row */
function drawRow({ sign, text, skipped }) {
  if (skipped) return h('div.skipped', null, count(skipped, 'unchanged line'));
  const tag = { '+': 'ins', '-': 'del', ' ': 'div' }[sign];
  // Otherwise a change of line endings would look like no change.
  return h(`${tag}.line`, null, h('span', null, sign), h('span', null, sign === ' ' ? text : text.replaceAll('\r', '␍')));
}
