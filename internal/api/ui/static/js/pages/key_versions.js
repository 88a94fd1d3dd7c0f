// The past of one key, and of the keys in a folder.

import { actionButton } from '../action.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { list } from '../list.js';
import { may, mayAll } from '../rights.js';
import { param, setParams, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { parseExactly } from '../value.js';
import { badge, blank, link, mono, panel, time } from '../widgets.js';
import { rollBack, undelete, versionDiff } from './key_undo.js';
import { folderHeading, keyHeading, keyHref } from './kv.js';

const limit = 1000;

/** Reads of history do not block. */
const historyOf = (name, params) => ({ path: `/v1/history/kv${subpath(name)}`, params: { limit, ...params }, parse: parseExactly, everyMs: 4000 });

const removes = (version) => version.Change === 'deleted' || version.Change === 'expired';

const when = (version) => (version.Time ? time(version.Time) : h('span.muted', null, 'Before history begins'));

const change = (version) => version.Change && badge(version.Change, removes(version) ? 'critical' : undefined);

function author({ Author, Hidden }) {
  if (Hidden) return h('span.muted', null, 'Hidden');
  const { Node, AccessorID } = Author ?? {};
  const token = AccessorID && `token ${AccessorID.slice(0, 8)}`;
  return h('span.tags', null, Node, token && (may('acl', '', 'read') ? link('tokens', AccessorID, token) : mono(token)));
}

const wordsOf = (version) => [version.Index, version.Change, version.Author?.Node, version.Author?.AccessorID?.slice(0, 8)];

const cutOff = (versions) => versions.length === limit && h('p.muted', null, `These are the newest ${number(limit)}.`);

/** @param {string} key @returns {import('../sections.js').Page} */
export function versionsPage(key) {
  const draw = ({ versions }) => {
    const at = Math.max(0, versions.findIndex((version) => version.Index === param('version')));
    const choose = (version) => (event) => {
      event.preventDefault();
      event.stopPropagation(); // following the link would fetch every version again
      setParams({ version: version.Index });
      scrollTo(0, 0);
    };
    return [
      keyHeading(key, {}),
      versions.length > 0 && versionPanel(key, versions, at),
      list({
        noun: 'versions',
        items: versions,
        key: (v) => v.Index,
        words: wordsOf,
        columns: {
          Version: (v) => [
            h('a', { href: keyHref(key, { tab: 'versions', version: v.Index }), onclick: choose(v), 'aria-current': v === versions[at] && 'true' }, v.Index),
            change(v),
            v.Current && badge('current', 'accent'),
          ],
          When: when,
          By: author,
        },
        empty: blank('history', 'No versions are kept', 'The key does not exist, and history holds nothing of it.'),
      }),
      cutOff(versions),
    ];
  };
  return { title: key, queries: { versions: historyOf(key) }, draw };
}

/** Shows what one version changed. Versions are newest first. */
function versionPanel(key, versions, at) {
  const [version, previous] = versions.slice(at, at + 2);
  const title = `Version ${version.Index}`;
  if (version.Hidden) return panel(title, h('p.nothing', null, 'Old values are shown only to a token that may write the key.'));
  const held = (v) => (v && !removes(v) ? v : null);
  let action;
  if (held(version) && !version.Current) action = actionButton('button', 'Roll back to this', () => rollBack(key, version.Index));
  if (!held(version) && at === 0) action = actionButton('button', 'Undelete', () => undelete(key));
  return panel(title, versionDiff(held(previous), held(version)), [
    h('span.muted', null, previous ? `compared with ${previous.Index}` : 'the oldest that is kept'),
    version.Expires && h('span.muted', null, '· expires ', time(version.Expires)),
    action,
  ]);
}

/** @param {string} folder @returns {import('../sections.js').Page} */
export function changesPage(folder) {
  const draw = ({ changes }, results) => {
    const newest = new Map(changes.toReversed().map((version) => [version.Name, version]));
    const wholeFolder = mayAll('key', folder, 'write');
    const undo = (version) => {
      if (!removes(version) || version.Hidden || newest.get(version.Name) !== version) return null;
      // One delete may have taken many keys, and they come back together.
      const run = wholeFolder && version.Change === 'deleted'
        ? () => undelete(folder, { recurse: '', deleted: version.Index })
        : () => undelete(version.Name, { deleted: version.Index });
      return h('div.actions', null, actionButton('button', 'Undelete', run, version.Index));
    };
    return [
      folderHeading(folder),
      list({
        noun: 'changes',
        items: changes,
        key: (v) => `${v.Index} ${v.Name}`,
        words: (v) => [v.Name.slice(folder.length), ...wordsOf(v).slice(1)],
        columns: {
          Key: (v) => [h('a', { href: keyHref(v.Name, { tab: 'versions', version: v.Index }) }, v.Name.slice(folder.length) || v.Name), change(v)],
          When: when,
          By: author,
          '': undo,
        },
        empty: blank('history', 'No changes to show', emptyBecause('History holds none, of the keys here that you may read.', results.changes)),
      }),
      cutOff(changes),
    ];
  };
  return { title: folder || 'Key/value', queries: { changes: historyOf(folder, { recurse: '' }) }, draw };
}
