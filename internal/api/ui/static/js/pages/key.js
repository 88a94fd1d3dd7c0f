// Editing one key. Every write is a check-and-set against the version that the
// edit began from, so nobody's change is overwritten unseen.

import { request } from '../api.js';
import { attempt, dangerButton } from '../dialog.js';
import { h, redraw } from '../dom.js';
import { bytes } from '../format.js';
import { currentRoute, href, navigate, subpath } from '../route.js';
import { encode, parseEntry } from '../value.js';
import { badge, blank, bound, field, heading, notice, panel, submitting } from '../widgets.js';
import { afterDeleting, crumbsTo, parentOf } from './kv.js';

/** @typedef {import('../value.js').Entry} Entry */

/**
 * Unsaved edits, by datacenter and key. They outlive a visit to another page.
 * @type {Map<string, {text: string, base: Entry | null}>}
 */
const drafts = new Map();

addEventListener('beforeunload', (event) => drafts.size > 0 && event.preventDefault());

const pathOf = (key) => `/v1/kv${subpath(key)}`;

/** Resolves to whether the key was still as base, or absent if base is null. */
async function put(key, text, base) {
  const params = { cas: base?.index ?? 0, flags: base?.flags ?? 0 };
  return (await request('PUT', pathOf(key), { params, body: encode(text, base?.newline) })).data;
}

const textBox = (value, oninput) => h('textarea', { value, oninput, rows: 16, spellcheck: 'false', 'aria-label': 'Value' });

/** @param {string} key @returns {import('../sections.js').Page} */
export function keyPage(key) {
  const draftKey = `${currentRoute().datacenter}/${key}`;
  /** @type {Entry | null} */
  let entry;
  let watched;
  let saving = false;

  const edit = (event) => {
    const base = drafts.has(draftKey) ? drafts.get(draftKey).base : entry;
    if (event.target.value === base?.text) drafts.delete(draftKey);
    else drafts.set(draftKey, { text: event.target.value, base });
    redraw();
  };
  const discard = () => {
    drafts.delete(draftKey);
    redraw();
  };
  const save = (base) => attempt(async () => {
    const { text } = drafts.get(draftKey);
    saving = true;
    try {
      const saved = await put(key, text, base);
      entry = (await request('GET', pathOf(key), { parse: parseEntry })).data;
      if (!saved) throw new Error('Not saved: the key has changed since you began.');
      const typed = drafts.get(draftKey)?.text ?? text;
      if (typed === text) drafts.delete(draftKey);
      else if (entry?.text === text) drafts.set(draftKey, { text: typed, base: entry });
      return `Saved ${key}.`;
    } finally {
      saving = false;
      redraw();
    }
  });

  const draw = ({ latest }) => {
    if (latest !== watched) entry = watched = latest; // otherwise a save has read a newer one
    const draft = drafts.get(draftKey);
    const conflict = draft && !saving && draft.base?.index !== entry?.index;
    const head = heading({
      title: key.slice(parentOf(key).length),
      crumbs: crumbsTo(parentOf(key)),
      badges: [draft && badge('unsaved', 'warning'), entry?.session && h('a', { href: href('sessions', '', { q: entry.session }) }, badge('locked', 'accent'))],
      actions: entry && deleteButton(key, entry, discard),
    });
    if (!draft && !entry) return [head, h('section.panel', null, blank('file', 'There is no such key', 'It may have been deleted.'))];
    if (!draft && entry.text === null) return [head, h('section.panel', null, notText(key, entry))];
    return [
      head,
      conflict && notice('warning', `Someone else ${entry ? 'changed' : 'deleted'} this key while you were editing`, 'Your text is not saved yet.', [
        h('button', { type: 'button', onclick: discard }, 'Discard mine'),
        h('button.danger', { type: 'button', onclick: () => save(entry) }, 'Overwrite with mine'),
      ]),
      h('div.sides', null,
        h('form.panel.editor', { onsubmit: submitting(() => draft && !saving && save(draft.base)) },
          textBox(draft?.text ?? entry.text, edit),
          h('footer', null,
            h('span.muted', null, entry && `${bytes(entry.bytes.length)} · index ${entry.index} · flags ${entry.flags}`),
            h('button', { type: 'button', onclick: discard, disabled: !draft }, 'Revert'),
            h('button.primary', { disabled: !draft || conflict }, 'Save'))),
        conflict && entry && panel('What is stored now', h('pre.theirs', null, entry.text ?? 'A value that is not plain text.'))),
    ];
  };
  return { title: key, queries: { latest: { path: pathOf(key), parse: parseEntry } }, draw };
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

function deleteButton(key, entry, discard) {
  return dangerButton({
    label: 'Delete',
    question: `Delete ${key}?`,
    consequence: 'This cannot be undone.',
    run: async () => {
      const { data: deleted } = await request('DELETE', pathOf(key), { params: { cas: entry.index } });
      if (!deleted) throw new Error('Not deleted: the key has just changed.');
      discard();
      navigate(href('kv', afterDeleting(key)));
      return `Deleted ${key}.`;
    },
  });
}

/** @param {string} folder @returns {import('../sections.js').Page} */
export function newKeyPage(folder) {
  const form = { name: '', text: '' };
  const create = () => attempt(async () => {
    const key = folder + form.name.trim();
    if (!await put(key, form.text, null)) throw new Error(`Not saved: ${key} exists already.`);
    // The agent decides how the key is spelt: /a//b is a/b.
    const stored = (await request('GET', pathOf(key))).data?.[0].Key ?? key;
    navigate(href('kv', stored), { replace: true });
    return `Created ${stored}.`;
  });
  const draw = () => [
    heading({ title: 'New key', crumbs: crumbsTo(folder) }),
    h('form.panel.editor', { onsubmit: submitting(create) },
      h('div.fields', null, field(folder ? `Name, inside ${folder}` : 'Name', bound('input', form, 'name', { required: true, autofocus: true }))),
      textBox(form.text, (event) => { form.text = event.target.value; }),
      h('footer', null, h('span.muted', null, 'A slash in the name makes a folder.'), h('button.primary', null, 'Create'))),
  ];
  return { title: 'New key', draw };
}
