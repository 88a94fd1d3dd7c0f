// Rolling a key back, and undeleting keys. Each shows the servers' plan first, and then
// carries out exactly that plan.

import { request } from '../api.js';
import { ask } from '../dialog.js';
import { diff } from '../diff.js';
import { h } from '../dom.js';
import { bytes, count, number } from '../format.js';
import { navigate, subpath } from '../route.js';
import { decode, parseExactly, readable } from '../value.js';
import { mono, time } from '../widgets.js';
import { keyHref } from './kv.js';

const shownKeys = 8;

/** Draws the way from one version to another. A missing one counts as empty. */
export function versionDiff(from, to) {
  const [before, after] = [from, to].map((version) => decode(version?.Value));
  const [oldText, newText] = [before, after].map(readable);
  const [oldFlags, newFlags] = [from, to].map((version) => version?.Flags ?? '0');
  const flags = from && to && oldFlags !== newFlags && h('p.nothing', null, `The flags change from ${oldFlags} to ${newFlags}.`);
  if ((from?.Value ?? '') === (to?.Value ?? '')) return [h('p.nothing', null, before.length ? 'The values are the same.' : 'The value is empty.'), flags];
  if (oldText === null || newText === null) {
    return [h('p.nothing', null, `A binary value changes, from ${bytes(before.length)} to ${bytes(after.length)}.`), flags];
  }
  return [diff(oldText, newText), flags];
}

/** @param {string} key @param {string} to a version's index */
export async function rollBack(key, to) {
  const path = `/v1/rollback/kv${subpath(key)}`;
  const { data: plan } = await request('PUT', path, { params: { to, 'dry-run': '' }, parse: parseExactly });
  const content = [h('p', null, `This writes version ${to} again, as a new version:`), versionDiff(plan.From, plan.To)];
  if (!await ask(`Roll ${key} back?`, content, 'Roll back')) return;
  await request('PUT', path, { params: { to, cas: plan.ModifyIndex } });
  navigate(keyHref(key));
  return `Rolled ${key} back.`;
}

/**
 * @param {string} name a key, or with recurse a folder
 * @param {{recurse?: '', deleted?: string}} [params] deleted is the index of the delete, by default the last
 */
export async function undelete(name, params = {}) {
  const path = `/v1/undelete/kv${subpath(name)}`;
  const { data: plan } = await request('PUT', path, { params: { ...params, 'dry-run': '' }, parse: parseExactly });
  if (plan.Restored === 0) throw new Error('There is nothing to undelete: the keys have been written since, or are no longer kept.');
  const content = [
    h('p', null, 'Deleted at ', time(plan.Time), ':'),
    h('ul.names', null,
      plan.RestoredKeys.slice(0, shownKeys).map((key) => h('li', null, mono(key))),
      plan.Restored > shownKeys && h('li.muted', null, `and ${number(plan.Restored - shownKeys)} more`)),
    plan.Skipped > 0 && h('p', null, `This leaves out ${count(plan.Skipped, 'key')} written again since.`),
    plan.Lost > 0 && h('p', null, h('strong', null, `History no longer keeps ${count(plan.Lost, 'other key')} of that delete.`)),
  ];
  if (!await ask(`Undelete ${count(plan.Restored, 'key')}?`, content, 'Undelete')) return;
  const { data: done } = await request('PUT', path, { params: { ...params, deleted: plan.Index, ...(plan.Lost > 0 && { partial: '' }) } });
  return `Undeleted ${count(done.Restored, 'key')}.`;
}
