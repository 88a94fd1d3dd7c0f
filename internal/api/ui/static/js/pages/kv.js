// Browsing the key/value store, one folder at a time.

import { request } from '../api.js';
import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { icon } from '../icons.js';
import { list } from '../list.js';
import { href, navigate, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { blank, heading, link } from '../widgets.js';

/** Returns the folder that holds a key or a folder. @param {string} key */
export const parentOf = (key) => key.slice(0, key.slice(0, -1).lastIndexOf('/') + 1);

/** Returns the folder to show next. One with ".." in its path cannot be read once it is empty. @param {string} key */
export const afterDeleting = (key) => parentOf(key).replace(/(^|\/)\.\.\/.*/s, '$1');

/** Drops a folder's empty and "." parts. @param {string} folder */
const tidy = (folder) => folder.split('/').filter((part) => part !== '' && part !== '.').map((part) => `${part}/`).join('');

/** Returns links to a folder and to those above it, outermost first. @param {string} folder */
export function crumbsTo(folder) {
  if (folder === '') return [link('kv', '', 'Key/value')];
  const parent = parentOf(folder);
  return [...crumbsTo(parent), link('kv', folder, folder.slice(parent.length, -1) || '/')];
}

/** @param {string} folder empty, or ending in a slash @returns {import('../sections.js').Page} */
export function folderPage(folder) {
  const isFolder = (key) => key !== folder && key.endsWith('/');
  const entry = (key) => {
    // A key may end in a slash, and then has the name of its own folder.
    if (key === folder) return [icon('file'), h('a', { href: href('kv', key, { value: 'yes' }) }, h('em', null, 'the folder’s own key'))];
    return [icon(isFolder(key) ? 'folder' : 'file'), link('kv', key, key.slice(folder.length))];
  };
  const draw = ({ keys }) => {
    // The agent reads /a//b/ as a/b/, unless keys are stored under that spelling.
    if (keys?.some((key) => !key.startsWith(folder))) queueMicrotask(() => navigate(href('kv', tidy(folder)), { replace: true }));
    return drawKeys(keys);
  };
  const drawKeys = (keys) => [
    heading({
      title: folder.slice(parentOf(folder).length) || 'Key/value',
      crumbs: folder && crumbsTo(parentOf(folder)),
      actions: [folder && keys && deleteButton(folder), h('a.button.primary', { href: href('kv', folder, { new: 'key' }) }, 'New key')],
    }),
    list({
      noun: 'keys',
      items: (keys ?? []).toSorted((a, b) => isFolder(b) - isFolder(a)),
      key: (key) => key,
      words: (key) => [key.slice(folder.length)],
      columns: { Name: entry },
      empty: blank('folder', 'No keys here', emptyBecause('A slash in the name of a key makes a folder.')),
    }),
  ];
  const keys = { path: `/v1/kv${subpath(folder)}`, params: { keys: '', separator: '/' } };
  return { title: folder || 'Key/value', queries: { keys }, draw };
}

function deleteButton(folder) {
  return dangerButton({
    label: 'Delete folder',
    question: `Delete ${folder}?`,
    consequence: 'Every key in it and in its folders is deleted. This cannot be undone.',
    run: async () => {
      await request('DELETE', `/v1/kv${subpath(folder)}`, { params: { recurse: '' } });
      navigate(href('kv', afterDeleting(folder)));
      return `Deleted ${folder}.`;
    },
  });
}
