// What the pages of tokens, policies, roles, auth methods and binding rules share.

import { actionButton } from '../action.js';
import { request } from '../api.js';
import { ask } from '../dialog.js';
import { h } from '../dom.js';
import { Editor, replyTimeoutMs, same } from '../editor.js';
import { unsavedBadge } from '../form.js';
import { may } from '../rights.js';
import { href, navigate, subpath } from '../route.js';
import { blank, heading, link } from '../widgets.js';

/** @typedef {import('../editor.js').Form} Form */

/**
 * @typedef {object} Kind
 * @property {string} noun
 * @property {string} section
 * @property {string} label the section's
 * @property {string} icon
 * @property {string} path where the API has these records
 * @property {(record: any) => string} idOf
 * @property {(record: any) => string} nameOf
 * @property {(record: any) => Form} toForm
 * @property {(form: Form) => object} toBody what a save sets, spelt alike for forms that mean the same
 * @property {(form: Form, base: any) => object} [fixed] the rest of a save's body
 * @property {(form: Form) => string} locate what follows path to read the record that form creates
 * @property {boolean} [choosesID] whether a record is created at that address
 * @property {Record<string, RegExp>} [errors] which of the server's errors are about which field
 * @property {string[]} [sets] see Editor
 * @property {'Token' | 'Role' | 'Policy'} [checkedAs] its field in a request to /v1/acl/check
 * @property {string} consequence of deleting one
 */

export const mayManage = () => may('acl', '', 'write');

/** @param {Kind} kind @param {object} [params] */
export const newButton = (kind, params) =>
  mayManage() && h('a.button.primary', { href: href(kind.section, '', { new: 'yes', ...params }) }, `New ${kind.noun}`);

/** @param {Kind} kind @param {any} record */
export const recordLink = (kind, record) => link(kind.section, kind.idOf(record), kind.nameOf(record));

export const byName = (a, b) => a.Name.localeCompare(b.Name);

/** Splits a list as people type it. @param {string} text */
export const splitNames = (text) => text.split(/[\s,]+/).filter(Boolean);

/** Returns a random UUID. crypto.randomUUID is only for HTTPS and localhost. */
export function newID() {
  const hex = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, '0')).join('');
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/**
 * Returns the page that edits one record.
 * @param {Kind} kind
 * @param {string} id empty for a new record
 * @param {{
 *   queries?: Record<string, import('../live.js').Query>,
 *   follow?: (data: any) => void,
 *   draw: (editor: Editor, data: any, results: any) => import('../dom.js').Content,
 *   badges?: (record: any) => import('../dom.js').Content,
 *   permanent?: (record: any) => boolean,
 * }} page draw gives what is under the heading, and permanent says that a record cannot be deleted
 * @returns {import('../sections.js').Page}
 */
export function recordPage(kind, id, page) {
  const editor = recordEditor(kind, id);
  const draw = (data, results) => {
    page.follow?.(data);
    if (id) editor.follow(data.record);
    const { record } = editor;
    if (id && !record && !editor.draft) return blank(kind.icon, `There is no such ${kind.noun}`, 'It may have been deleted.');
    if (!id && !mayManage()) return blank('lock', 'Your token does not allow this', `Making a ${kind.noun} needs acl:write.`);
    const deletable = record && mayManage() && !page.permanent?.(record);
    return [
      heading({
        title: id ? kind.nameOf(record ?? editor.draft.base) : `New ${kind.noun}`,
        crumbs: [link(kind.section, '', kind.label)],
        badges: [record && page.badges?.(record), unsavedBadge(editor)],
        actions: deletable && actionButton('button.risky', 'Delete', () => remove(kind, editor)),
      }),
      page.draw(editor, data, results),
    ];
  };
  return { title: kind.label, queries: { ...page.queries, ...(id && { record: { path: kind.path + subpath(id) } }) }, draw };
}

/** The records that saves returned. These have the primary datacenter's index, while a read gives that of the local copy. */
const savedRecords = new WeakSet();

/** @param {Kind} kind @param {string} id */
function recordEditor(kind, id) {
  const addressOf = (form) => kind.path + subpath(id || kind.locate(form));
  const bodyOf = (form, base) => ({ ...kind.fixed?.(form, base), ...kind.toBody(form) });
  const write = async (form, base) => {
    const condition = { cas: base?.ModifyIndex ?? 0, ...(savedRecords.has(base) && { primary: '' }) };
    const [path, params] = base || kind.choosesID ? [addressOf(form), condition] : [kind.path, {}];
    const { data: saved } = await request('PUT', path, { params, body: JSON.stringify(bodyOf(form, base)) });
    if (saved) savedRecords.add(saved);
    return saved;
  };
  return new Editor({
    id: `${kind.section}/${id}`,
    noun: kind.noun,
    toForm: kind.toForm,
    sets: kind.sets,
    read: async (form) => (await request('GET', addressOf(form))).data,
    write,
    holds: (record, form) => same(kind.toBody(kind.toForm(record)), kind.toBody(form)),
    fieldOf: (message) => Object.keys(kind.errors ?? {}).find((field) => kind.errors[field].test(message)),
    confirm: async (form, base) => {
      const warnings = await warningsAbout(kind, bodyOf(form, base));
      return warnings.length === 0 || ask(`Save the ${kind.noun}?`, warnings, 'Save anyway');
    },
    ...(!id && {
      idOf: (record) => `${kind.section}/${kind.idOf(record)}`,
      saved: (record) => navigate(href(kind.section, kind.idOf(record)), { replace: true }),
    }),
  });
}

/** Resolves to what the servers warn of, if a record were to become this one. @param {Kind} kind @param {object} record */
async function warningsAbout(kind, record) {
  if (!kind.checkedAs) return [];
  const { ExpirationTTL, ...stored } = record;
  const body = JSON.stringify({ [kind.checkedAs]: stored });
  let found;
  try {
    ({ data: found } = await request('PUT', '/v1/acl/check', { body, signal: AbortSignal.timeout(replyTimeoutMs) }));
  } catch (failure) {
    if (failure.status !== 400) throw failure;
    return [h('p', null, `The servers could not check what this does: ${failure.message}`)]; // as during an upgrade
  }
  return [
    found.LosesACLWrite && h('p', null, h('strong', null, 'Your own token loses acl:write.'), ' You will need another token to undo this.'),
    ...found.Ignored.map((setting) => h('p', null, h('code', null, setting), ' has no effect. It may be misspelt.')),
  ].filter(Boolean);
}

/** @param {Kind} kind @param {Editor} editor */
async function remove(kind, editor) {
  const { record } = editor;
  // Another token's deletion takes nothing from the visitor's.
  const warnings = record.AccessorID ? [] : await warningsAbout(kind, { ID: record.ID });
  if (!await ask(`Delete the ${kind.noun} ${kind.nameOf(record)}?`, [warnings, h('p', null, kind.consequence)], 'Delete')) return;
  await request('DELETE', kind.path + subpath(kind.idOf(record)));
  editor.discard();
  navigate(href(kind.section));
  return `Deleted the ${kind.noun}.`;
}
