// Editing one key.

import { actionButton } from '../action.js';
import { request } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { Editor, replyTimeoutMs } from '../editor.js';
import { editorForm, textBox, textField, unsavedBadge } from '../form.js';
import { bytes } from '../format.js';
import { may, mayAny } from '../rights.js';
import { href, navigate, subpath } from '../route.js';
import { encode, parseEntry } from '../value.js';
import { badge, blank, heading, time } from '../widgets.js';
import { undelete } from './key_undo.js';
import { afterDeleting, crumbsTo, keyHeading, keyHref, parentOf } from './kv.js';

/** @typedef {import('../value.js').Entry} Entry */

const pathOf = (key) => `/v1/kv${subpath(key)}`;

/** @returns {Promise<Entry | null>} */
const read = async (key) => (await request('GET', pathOf(key), { parse: parseEntry })).data;

/** Resolves to whether the key was still as base, or absent if base is null. */
async function put(key, text, base) {
  const params = { cas: base?.ModifyIndex ?? 0, flags: base?.flags ?? 0 };
  return (await request('PUT', pathOf(key), { params, body: encode(text, base?.newline) })).data;
}

/** @param {string} key @returns {import('../sections.js').Page} */
export function keyPage(key) {
  const editor = new Editor({
    id: `kv/${key}`,
    noun: 'key',
    toForm: (entry) => ({ text: entry ? entry.text : '' }),
    read: () => read(key),
    write: ({ text }, base) => put(key, text, base),
    confirm: (_, base) => !base || confirmEndOfTTL(key),
    recreates: true,
  });
  const draw = ({ latest }) => {
    editor.follow(latest);
    const { record: entry, draft } = editor;
    const writable = may('key', key, 'write');
    const head = keyHeading(key, {
      badges: [unsavedBadge(editor), entry?.session && h('a', { href: href('sessions', '', { q: entry.session }) }, badge('locked', 'accent'))],
      actions: entry && writable && actionButton('button.risky', 'Delete', () => remove(key, editor)),
    });
    if (!draft && !entry) {
      return [head, h('section.panel', null, blank('file', 'There is no such key', 'It may have been deleted.',
        writable && actionButton('button', 'Undelete', () => undelete(key))))];
    }
    if (!draft && entry.text === null) return [head, h('section.panel', null, notText(key, entry))];
    return [head, editorForm(editor, textBox(editor, 'Value', 'text', { readonly: !writable }), {
      readonly: !writable,
      hint: entry && `${bytes(entry.bytes.length)} · index ${entry.ModifyIndex} · flags ${entry.flags}`,
      show: ({ text }) => h('pre.theirs', null, text ?? 'A value that is not plain text.'),
    })];
  };
  return { title: key, queries: { latest: { path: pathOf(key), parse: parseEntry } }, draw };
}

/** A write without a time to live makes a key last, and only history tells that it has one. */
async function confirmEndOfTTL(key) {
  let versions;
  try {
    ({ data: versions } = await request('GET', `/v1/history/kv${subpath(key)}`, { params: { limit: 1 }, signal: AbortSignal.timeout(replyTimeoutMs) }));
  } catch (failure) {
    if (failure.status !== 400) throw failure; // servers that keep no history have no time to live either
  }
  const expires = versions?.[0]?.Expires;
  return !expires || ask(`Make ${key} permanent?`,
    h('p', null, 'It is due to be deleted at ', time(expires), '. Once it is saved here, it no longer expires.'), 'Save anyway');
}

function notText(key, entry) {
  const onclick = () => {
    const url = URL.createObjectURL(new Blob([entry.bytes], { type: 'application/octet-stream' }));
    h('a', { href: url, download: key.slice(parentOf(key).length) }).click();
    URL.revokeObjectURL(url);
  };
  return blank('file', `${bytes(entry.bytes.length)} that a text box would damage`, 'The value is binary, or mixes kinds of line ending.',
    h('button', { type: 'button', onclick }, 'Download'));
}

/** @param {string} key @param {Editor} editor */
async function remove(key, editor) {
  const { session, ModifyIndex } = editor.record;
  const consequences = [
    session && h('p', null, h('strong', null, 'It is locked'), ` by the session ${session}. `,
      'Deleting it breaks the lock, so another program can take it while the holder still works.'),
    h('p', null, 'It can be undeleted for as long as history keeps it.'),
  ];
  if (!await ask(`Delete ${key}?`, consequences, session ? 'Break the lock and delete' : 'Delete')) return;
  const { data: deleted } = await request('DELETE', pathOf(key), { params: { cas: ModifyIndex } });
  if (!deleted) throw new Error('Not deleted: the key has just changed.');
  editor.discard();
  navigate(href('kv', afterDeleting(key)));
  return `Deleted ${key}.`;
}

/** @param {string} folder @returns {import('../sections.js').Page} */
export function newKeyPage(folder) {
  const keyOf = (form) => folder + form.name.trim();
  const editor = new Editor({
    id: `new kv/${folder}`,
    idOf: (entry) => `kv/${entry.key}`,
    noun: 'key',
    toForm: (entry) => (entry ? { text: entry.text } : { name: '', text: '' }),
    read: (form) => read(keyOf(form)),
    write: (form) => put(keyOf(form), form.text, null),
    holds: (entry, form) => entry.text === form.text,
    fieldOf: (message) => (/exists already|Permission denied/.test(message) ? 'name' : undefined),
    // The agent decides how the key is spelt: /a//b is a/b.
    saved: (entry) => navigate(keyHref(entry.key), { replace: true }),
  });
  const draw = () => {
    const head = heading({ title: 'New key', crumbs: crumbsTo(folder), badges: unsavedBadge(editor) });
    if (!mayAny('key', 'write')) return [head, blank('lock', 'Your token does not allow this', 'It may not write any key.')];
    const name = textField(editor, folder ? `Name, inside ${folder}` : 'Name', 'name', { required: true, pattern: '.*\\S.*', autofocus: true });
    return [head, editorForm(editor, [h('div.fields', null, name), textBox(editor, 'Value', 'text')], {
      hint: 'A slash in the name makes a folder.',
      label: 'Create',
    })];
  };
  return { title: 'New key', draw };
}
