// Keyboard shortcuts.

import { ask } from './dialog.js';
import { h } from './dom.js';
import { href, navigate } from './route.js';
import { sections } from './sections.js';

let previousKey = '';

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const action = !event.altKey && !document.querySelector('dialog') && actionFor(event);
  previousKey = action ? '' : event.key;
  if (action) {
    event.preventDefault();
    action();
  }
}

function actionFor({ key, target, ctrlKey, metaKey }) {
  if (ctrlKey || metaKey) return key === 's' && target.form && (() => target.form.requestSubmit());
  if (target.matches('input, textarea, select')) {
    if (key === 'Escape') return () => target.blur();
    return target.type === 'search' && (key === 'ArrowDown' || key === 'Enter') && (() => firstRowAfter(target)?.focus());
  }
  if (previousKey === 'g') {
    const [name] = [...sections].find(([, section]) => section.shortcut === key) ?? [];
    return name && (() => navigate(href(name)));
  }
  const inRow = target.closest('tbody');
  if (key === 'j' || (inRow && key === 'ArrowDown')) return () => moveToRow(1);
  if (key === 'k' || (inRow && key === 'ArrowUp')) return () => moveToRow(-1);
  if (key === '/') return () => document.querySelector('input[type=search]')?.focus();
  return key === '?' && showShortcuts;
}

// A page may have several lists, each with its own search.
const firstRowAfter = (searchBox) => searchBox.closest('.panel, main').querySelector('tbody a[href]');

function moveToRow(step) {
  const rows = [...document.querySelectorAll('tbody tr:has(a[href])')];
  const at = rows.indexOf(document.activeElement.closest('tr'));
  rows[Math.max(0, at + step)]?.querySelector('a[href]').focus();
}

export function showShortcuts() {
  const shortcuts = [
    [['/'], 'Search'],
    [['j', 'k'], 'Next and previous row'],
    [['Ctrl', 's'], 'Save what you are editing'],
    ...[...sections.values()].filter((section) => section.shortcut).map(({ shortcut, label }) => [['g', shortcut], label]),
  ];
  ask('Keyboard shortcuts', h('dl.shortcuts', null,
    shortcuts.map(([keys, meaning]) => [h('dt', null, keys.map((key) => h('kbd', null, key))), h('dd', null, meaning)])));
}
