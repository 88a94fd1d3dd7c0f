// Configuration entries: the list, one entry, and a new one.

import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { unsavedBadge } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { changeEntry, entryHref, entryPath, mayChange, mayCreate, parseExactly } from '../mesh/entries.js';
import { entryEditor, entryForm, sameEntry, showWarnings } from '../mesh/entry_editor.js';
import { topValue } from '../mesh/fields.js';
import { templates } from '../mesh/kinds.js';
import { href, navigate } from '../route.js';
import { missingPage } from '../sections.js';
import { emptyBecause } from '../states.js';
import { badge, blank, field, heading, link, mono, notice } from '../widgets.js';

const crumbs = () => [link('config', '', 'Configuration')];
const creatable = () => Object.keys(templates).filter(mayCreate);

/** @param {string} path is "", KIND for a new entry, or KIND/NAME @returns {import('../sections.js').Page} */
export function openConfig(path) {
  const [kind, ...name] = path.split('/');
  if (!kind) return entriesPage();
  if (!Object.hasOwn(templates, kind)) return missingPage();
  return name.join('') ? entryPage(kind, name.join('/')) : newEntryPage(kind);
}

function entriesPage() {
  const draw = ({ entries }, results) => [
    heading({
      title: 'Configuration',
      badges: badge(count(entries.length, 'entry', 'entries')),
      actions: creatable().length > 0 && h('a.button.primary', { href: href('config', creatable()[0]) }, 'New entry'),
    }),
    list({
      noun: 'entries',
      items: entries.toSorted((a, b) => a.Name.localeCompare(b.Name)),
      key: (e) => `${e.Kind}/${e.Name}`,
      words: (e) => [e.Name, e.Kind],
      columns: { Name: (e) => h('a', { href: entryHref(e.Kind, e.Name) }, e.Name), Kind: (e) => mono(e.Kind) },
      empty: blank('config', 'No entries', emptyBecause('An entry sets a part of the mesh, such as a protocol, a route or a gateway.', results.entries)),
    }),
  ];
  return { title: 'Configuration', queries: { entries: { path: '/v1/summary/entries' } }, draw };
}

function entryPage(kind, name) {
  const editor = entryEditor(
    { id: `entries/${kind}/${name}`, template: { Kind: kind, Name: name, ...templates[kind] }, keyOf: () => [kind, name] },
    { recreates: true, saved: () => showWarnings(editor) });
  const draw = ({ entry }) => {
    editor.follow(entry);
    const { record } = editor;
    const readonly = !mayChange(kind, record?.Name ?? name);
    const aboutService = /^service-|-gateway$/.test(kind) && name !== '*';
    return [
      heading({
        title: name,
        crumbs: crumbs(),
        badges: [badge(kind, 'accent'), unsavedBadge(editor)],
        actions: [
          aboutService && h('a.button', { href: href('services', name, { tab: 'topology' }) }, 'Topology'),
          record && !readonly && deleteButton(record, editor),
        ],
      }),
      !record && !editor.conflict && notice('info', 'This entry does not exist', !readonly && 'Saving makes it.'),
      (record || !readonly) && entryForm(editor, { readonly }),
    ];
  };
  return { title: `${name} · ${kind}`, queries: { entry: { path: entryPath(kind, name), parse: parseExactly } }, draw };
}

function deleteButton(entry, editor) {
  const run = async () => {
    const deleted = await changeEntry(entry.Kind, entry.Name, (stored) => sameEntry(stored, entry) && null);
    if (!deleted) throw new Error('The entry has changed since you were asked, so it was not deleted.');
    editor.discard();
    navigate(href('config'));
    return 'Deleted the entry.';
  };
  return dangerButton({ label: 'Delete', question: `Delete the ${entry.Kind} entry ${entry.Name}?`, consequence: 'Proxies stop applying it at once.', run });
}

function newEntryPage(kind) {
  const template = { Kind: kind, Name: '', ...templates[kind] };
  const keyOf = (text) => [topValue(text, 'Kind') || kind, topValue(text, 'Name') || template.Name];
  const saved = (entry) => {
    navigate(entryHref(entry.Kind, entry.Name), { replace: true });
    showWarnings(editor);
  };
  const editor = entryEditor({ id: `entries/${kind}`, template, keyOf }, { idOf: (entry) => `entries/${entry.Kind}/${entry.Name}`, saved });
  const onchange = (event) => navigate(href('config', event.target.value), { replace: true });
  const draw = () => [
    heading({ title: 'New entry', crumbs: crumbs(), badges: unsavedBadge(editor) }),
    mayCreate(kind) ? [
      h('div.kind', null, field('Start from', h('select', { value: kind, onchange, autofocus: true }, creatable().map((each) => h('option', { key: each }, each))))),
      entryForm(editor, { label: 'Create' }),
    ] : blank('lock', 'Your token does not allow this', `It may not write any ${kind} entry.`),
  ];
  return { title: 'New entry', draw };
}
