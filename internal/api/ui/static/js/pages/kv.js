// Browsing the key/value store, one folder at a time.

import { actionButton } from '../action.js';
import { request } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { icon } from '../icons.js';
import { list } from '../list.js';
import { may, mayAll, mayAny } from '../rights.js';
import { href, navigate, param, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { blank, heading, link, tabBar } from '../widgets.js';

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

/** Returns the address of a key, which may have the name of a folder. @param {string} key @param {object} [params] */
export const keyHref = (key, params) => href('kv', key, { ...(key.endsWith('/') && { value: 'yes' }), ...params });

/** Returns the heading and the tabs of a key's pages. @param {string} key @param {object} parts more of the heading */
export const keyHeading = (key, parts) => [
  heading({ title: key.slice(parentOf(key).length), crumbs: crumbsTo(parentOf(key)), ...parts }),
  tabBar([
    { label: 'Value', href: keyHref(key), current: !param('tab') },
    { label: 'Versions', href: keyHref(key, { tab: 'versions' }), current: Boolean(param('tab')) },
  ]),
];

/** The same for a folder. @param {string} folder @param {import('../dom.js').Content} [actions] */
export const folderHeading = (folder, actions) => [
  heading({ title: folder.slice(parentOf(folder).length) || 'Key/value', crumbs: folder && crumbsTo(parentOf(folder)), actions }),
  tabBar([
    { label: 'Keys', href: href('kv', folder), current: !param('tab') },
    { label: 'Recent changes', href: href('kv', folder, { tab: 'changes' }), current: Boolean(param('tab')) },
  ]),
];

/** @param {string} folder empty, or ending in a slash @returns {import('../sections.js').Page} */
export function folderPage(folder) {
  const isFolder = (key) => key !== folder && key.endsWith('/');
  const entry = (key) => {
    // A key may end in a slash, and then has the name of its own folder.
    if (key === folder) return [icon('file'), h('a', { href: keyHref(key) }, h('em', null, 'the folder’s own key'))];
    return [icon(isFolder(key) ? 'folder' : 'file'), link('kv', key, key.slice(folder.length))];
  };
  const mayCreate = () => (folder ? may('key', folder, 'write') : mayAny('key', 'write'));
  const draw = ({ keys }, results) => {
    // The agent reads /a//b/ as a/b/, unless keys are stored under that spelling.
    if (keys?.some((key) => !key.startsWith(folder))) queueMicrotask(() => navigate(href('kv', tidy(folder)), { replace: true }));
    return drawKeys(keys, results.keys);
  };
  const drawKeys = (keys, result) => [
    folderHeading(folder, [
      folder && keys && mayAll('key', folder, 'write') && actionButton('button.risky', 'Delete folder', () => remove(folder)),
      mayCreate() && h('a.button.primary', { href: href('kv', folder, { new: 'key' }) }, 'New key'),
    ]),
    list({
      noun: 'keys',
      items: (keys ?? []).toSorted((a, b) => isFolder(b) - isFolder(a)),
      key: (key) => key,
      words: (key) => [key.slice(folder.length)],
      columns: { Name: entry },
      empty: blank('folder', 'No keys here', emptyBecause('A slash in the name of a key makes a folder.', result)),
    }),
  ];
  const keys = { path: `/v1/kv${subpath(folder)}`, params: { keys: '', separator: '/' } };
  return { title: folder || 'Key/value', queries: { keys }, draw };
}

async function remove(folder) {
  const consequences = [
    await lockWarning(folder),
    h('p', null, 'Every key in it and in its folders is deleted. They can be undeleted under Recent changes, for as long as history keeps them.'),
  ];
  if (!await ask(`Delete ${folder}?`, consequences, 'Delete folder')) return;
  await request('DELETE', `/v1/kv${subpath(folder)}`, { params: { recurse: '' } });
  navigate(href('kv', afterDeleting(folder)));
  return `Deleted ${folder}.`;
}

async function lockWarning(folder) {
  let locks;
  try {
    ({ data: locks } = await request('GET', '/v1/summary/locks'));
  } catch (failure) {
    return h('p', null, `Whether it holds locked keys is unknown: ${failure.message}`);
  }
  const held = locks.filter((lock) => lock.Key.startsWith(folder));
  return held.length > 0 && h('p', null, h('strong', null, `It holds ${count(held.length, 'locked key')}`), `, such as ${held[0].Key}. `,
    'Deleting a key breaks its lock, so another program can take it while the holder still works.');
}
