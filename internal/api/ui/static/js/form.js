// Drawing an Editor: its fields, its buttons, and what went wrong.

import { toast } from './dialog.js';
import { h } from './dom.js';
import { same } from './editor.js';
import { badge, notice, panel, submitting } from './widgets.js';

/** @typedef {import('./dom.js').Content} Content */
/** @typedef {import('./editor.js').Editor} Editor */

/** Returns a control that edits a field. @param {Editor} editor @param {'input' | 'textarea' | 'select'} tag @param {string} name */
export function control(editor, tag, name, props, ...children) {
  return h(tag, {
    name,
    value: editor.form[name],
    oninput: (event) => editor.set(name, event.target.value),
    spellcheck: 'false',
    autocomplete: 'off',
    'aria-invalid': editor.draft?.error?.field === name && 'true',
    ...props,
  }, children);
}

/** Shows the server's error, if it is about this field. @param {Editor} editor @param {string} name */
export function errorAt(editor, name) {
  const error = editor.draft?.error;
  return error?.field === name && h('p.field-error', { role: 'alert' }, error.message);
}

/** Returns a labelled line of text. @param {Editor} editor @param {string} label @param {string} name */
export const textField = (editor, label, name, props) =>
  h('label.field', { key: name }, h('span', null, label), control(editor, 'input', name, props), errorAt(editor, name));

/** Returns a labelled choice. @param {Editor} editor @param {string} label @param {string} name @param {string[]} choices */
export const selectField = (editor, label, name, choices, props) => h('label.field', { key: name }, h('span', null, label),
  control(editor, 'select', name, props, choices.map((choice) => h('option', { key: choice }, choice))), errorAt(editor, name));

/** Returns a text box as wide as the form. @param {Editor} editor @param {string} label @param {string} name */
export const textBox = (editor, label, name, props) =>
  [control(editor, 'textarea', name, { rows: 16, 'aria-label': label, ...props }), errorAt(editor, name)];

/** For a page's heading. @param {Editor} editor */
export const unsavedBadge = (editor) => editor.draft && badge('unsaved', 'warning');

/**
 * Returns the form around an editor's fields.
 * @param {Editor} editor
 * @param {Content} fields
 * @param {{hint?: Content, label?: string, readonly?: boolean, show?: (record: any) => Content}} [options]
 *   show draws what is stored beside a draft that conflicts with it
 */
export function editorForm(editor, fields, { hint, label = 'Save', readonly = false, show } = {}) {
  const { draft, conflict, record } = editor;
  const saving = Boolean(draft?.saving);
  const idle = !draft && Boolean(record);
  const error = !conflict && draft?.error;
  const onsubmit = submitting(() => {
    if (conflict) toast(`Not saved: the ${editor.spec.noun} has changed since you began.`, 'critical');
    else if (!readonly && !idle) editor.save();
  });
  return [
    conflict && conflictNotice(editor, readonly),
    h('div.sides', null,
      h('form.panel.editor', { onsubmit, 'aria-busy': String(saving) },
        fields,
        error && !error.field && h('p.form-error', { role: 'alert' }, error.lost
          ? `${error.message} The ${editor.spec.noun} may or may not be saved. It is safe to save again.`
          : error.message),
        Boolean(hint || draft || !readonly) && h('footer', null,
          h('span.muted', null, hint),
          (!readonly || draft) && h('button', { type: 'button', onclick: () => editor.discard(), disabled: !draft || saving }, record ? 'Revert' : 'Clear'),
          // A disabled button would drop the keyboard's focus while it saves.
          !readonly && h('button.primary', { disabled: idle || conflict, 'aria-disabled': saving && 'true' }, saving ? 'Saving…' : label))),
      conflict && record && panel('What is stored now', show?.(record) ?? changedFields(editor))),
  ];
}

/** @param {Editor} editor @param {boolean} readonly */
function conflictNotice(editor, readonly) {
  const { draft, record, spec } = editor;
  const change = record ? 'changed' : 'deleted';
  const title = record && draft.unanswered.length > 0
    ? `This ${spec.noun} has changed, and your last save got no answer`
    : `Someone else ${change} this ${spec.noun} while you were editing`;
  const merges = record && Object.keys(draft.form).length > 1;
  return notice('warning', title, ['Your edits are not saved yet.', merges && ' Overwriting keeps their changes to what you did not edit.'], [
    h('button', { type: 'button', onclick: () => editor.discard() }, 'Discard mine'),
    !readonly && Boolean(record || spec.recreates) && h('button.danger', { type: 'button', onclick: () => editor.overwrite() }, 'Overwrite with mine'),
  ]);
}

/** @param {Editor} editor */
function changedFields({ draft, record, spec }) {
  const changed = Object.entries(spec.toForm(record)).filter(([name, value]) => !same(value, draft.original[name]));
  return h('dl.theirs', null, changed.map(([name, value]) => [
    h('dt.muted', null, name),
    h('dd', null, h('pre', null, typeof value === 'string' ? value : JSON.stringify(value, null, 2))),
  ]));
}
