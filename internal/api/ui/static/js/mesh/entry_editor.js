// The editor of a configuration entry's text, with the server's error at its field.

import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { Editor } from '../editor.js';
import { control, editorForm } from '../form.js';
import { changeEntry, parseExactly, readPrimary } from './entries.js';
import { locate, topValue } from './fields.js';

const scrolledTo = new WeakSet(); // the errors that have been brought into view

/** Returns an entry as it is edited. @param {object} entry */
export function entryText({ CreateIndex, ModifyIndex, ...fields }) {
  return JSON.stringify(fields, null, 2);
}

/** Whether two reads of an entry, each perhaps null, have the same content. */
export const sameEntry = (a, b) => (a && entryText(a)) === (b && entryText(b));

/** @param {object} entry @param {{text: string}} form */
function holds(entry, { text }) {
  try {
    return entryText(entry) === entryText(parseExactly(text));
  } catch {
    return false; // it is HCL, which only the server reads
  }
}

/**
 * @param {object} spec
 * @param {string} spec.id
 * @param {object} spec.template what the text is while there is no entry
 * @param {(text: string) => [string, string]} spec.keyOf gives the kind and name that the text is stored under
 * @param {Partial<import('../editor.js').Spec>} [more]
 */
export function entryEditor({ id, template, keyOf }, more) {
  const write = async ({ text }, base) => {
    const [kind, name] = keyOf(text);
    const writtenName = topValue(text, 'Name') || template.Name; // a kind with one entry needs no name
    if (!name) throw new Error(`Invalid ${kind}: Name is required`);
    if (topValue(text, 'Kind') !== kind) throw new Error(`Invalid ${kind}: Kind must stay "${kind}"`);
    if (writtenName?.toLowerCase() !== name.toLowerCase()) throw new Error(`Invalid ${kind}: Name must stay "${name}". For another name, make a new entry.`);
    const reply = await changeEntry(kind, name, (stored) => sameEntry(stored, base) && text);
    editor.warnings = reply.warnings;
    return Boolean(reply);
  };
  const editor = new Editor({
    id,
    noun: 'entry',
    toForm: (entry) => ({ text: entryText(entry ?? template) }),
    read: async ({ text }) => (keyOf(text)[1] ? readPrimary(...keyOf(text)) : null),
    write,
    holds,
    fieldOf: (message, { text }) => locate(text, message) && 'text',
    ...more,
  });
  return editor;
}

/** Shows what the server said of the settings that it stored and cannot honour. @param {Editor} editor */
export function showWarnings({ warnings }) {
  if (warnings) ask('The entry is saved, with a warning', h('p', null, warnings));
}

/** @param {Editor} editor @param {{readonly?: boolean, label?: string}} options */
export function entryForm(editor, { readonly, label }) {
  const { text } = editor.form;
  const error = editor.draft?.error;
  const message = error?.field && error.message;
  const place = message && locate(text, message);
  if (place && !scrolledTo.has(error)) {
    scrolledTo.add(error);
    requestAnimationFrame(() => document.getElementById('entry-error')?.scrollIntoView({ block: 'nearest' }));
  }
  const box = h('div.source', null,
    backdrop(text, place, message),
    control(editor, 'textarea', 'text', { 'aria-label': 'Entry', readonly, 'aria-describedby': message && 'entry-error' }));
  // The field may have been edited away while the save was under way.
  const below = message && !place && h('p.field-error', { id: 'entry-error', role: 'alert' }, message);
  return editorForm(editor, [box, below], {
    readonly,
    label,
    hint: readonly ? 'Your token may not change this entry.' : 'JSON or HCL',
    show: (entry) => h('pre.theirs', null, entryText(entry)),
  });
}

/** Lies under the text box with the same text, gives it its height, and marks the field at fault. */
function backdrop(text, place, message) {
  if (!place) return h('div.backdrop', null, text, '\n');
  const lineEnd = `${text}\n`.indexOf('\n', place.end);
  return h('div.backdrop', null,
    text.slice(0, place.start),
    h('mark', null, text.slice(place.start, place.end)),
    text.slice(place.end, lineEnd),
    h('span.callout', { id: 'entry-error', role: 'alert' }, message),
    text.slice(lineEnd), '\n\n\n');
}
