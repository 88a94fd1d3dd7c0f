// The editor of one intention. It is stored as a source of its destination's entry,
// so a save replaces that source, if it is unchanged, and keeps the others as they are now.

import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { Editor, same } from '../editor.js';
import { control, editorForm, errorAt, textField } from '../form.js';
import { href } from '../route.js';
import { changeEntry, mayChange, readPrimary } from './entries.js';
import { describePermission, permissionOf, ruleForm, rulesControl } from './permissions.js';

/** @typedef {{Source: string, Peer: string, Destination: string}} Ends */

const kind = 'service-intentions';
const byRules = 'rules';
const actions = { allow: 'Allow', deny: 'Deny', [byRules]: 'Judge each request' };

/** Writes a source as the API takes it. @param {string} name @param {string} [peer] */
export const sourceName = (name, peer) => (peer ? `peer:${peer}/${name}` : name);

/** @param {string} source as sourceName writes it @param {string} Destination @returns {Ends} */
export function parseEnds(source, Destination) {
  const [, Peer = '', Source = source] = source.match(/^peer:([^/]+)\/(.*)$/s) ?? [];
  return { Source, Peer, Destination };
}

/** @param {object} intention as the API has it @returns {Ends} */
export const endsOf = (intention) => ({ Source: intention.SourceName, Peer: intention.SourcePeer ?? '', Destination: intention.DestinationName });

/** @param {Ends} ends */
export const intentionHref = ({ Source, Peer, Destination }) => href('intentions', Destination, { source: sourceName(Source, Peer) });

/** @param {Ends} ends @returns {import('../live.js').Query} */
export const intentionQuery = ({ Source, Peer, Destination }) =>
  ({ path: '/v1/connect/intentions/exact', params: { source: sourceName(Source, Peer), destination: Destination } });

const draftID = ({ Source, Peer, Destination }) => `intentions/${Destination}/${sourceName(Source, Peer)}`;
const trimmed = (form) => ({ Source: form.Source.trim(), Peer: form.Peer.trim(), Destination: form.Destination.trim() });
const indexIn = (entry, { Source, Peer }) => entry?.Sources?.findIndex((s) => s.Name === Source && (s.Peer ?? '') === Peer) ?? -1;

/** Returns what can be edited of an intention, or of an entry's source. */
function settingsForm({ Action, Description = '', Permissions = [] }) {
  return { Action: Action ?? byRules, Description, Rules: Permissions.map(ruleForm) };
}

function settingsOf({ Action, Description, Rules }) {
  return Action === byRules
    ? { Action: undefined, Description, Permissions: Rules.map(permissionOf) }
    : { Action, Description, Permissions: undefined };
}

/**
 * Replaces an intention if it is still base, or absent if base is null.
 * @param {Ends} ends
 * @param {object | null} base
 * @param {object | null} settings null to delete it
 */
async function replace(ends, base, settings) {
  const change = (stored) => {
    const entry = { Kind: kind, Name: ends.Destination, Sources: [], ...stored };
    const at = indexIn(entry, ends);
    const old = entry.Sources?.[at];
    if (!same(old ? settingsForm(old) : null, base && settingsForm(base))) return false;
    const sources = settings ? [{ ...old, Name: ends.Source, Peer: ends.Peer, ...settings }] : [];
    const Sources = old ? entry.Sources.toSpliced(at, 1, ...sources) : [...entry.Sources ?? [], ...sources];
    return Sources.length > 0 || entry.JWT ? JSON.stringify({ ...entry, Sources }) : null;
  };
  return Boolean(await changeEntry(kind, ends.Destination, change));
}

async function read(form) {
  const ends = trimmed(form);
  const entry = await readPrimary(kind, ends.Destination);
  const source = entry?.Sources?.[indexIn(entry, ends)];
  if (!source) return null;
  return { ...source, SourceName: source.Name, SourcePeer: source.Peer, DestinationName: entry.Name, ModifyIndex: entry.ModifyIndex };
}

function write(form, base) {
  const ends = trimmed(form);
  if (!ends.Source || !ends.Destination) throw new Error('Name a source and a destination. * stands for every service.');
  if (form.Action === byRules && form.Rules.length === 0) throw new Error('Add at least one rule.');
  return replace(ends, base, settingsOf(form));
}

/** @param {string} message @param {boolean} isNew whether the ends have fields */
function fieldOf(message, isNew) {
  const [, name, rule] = message.match(/: Sources\[\d+\]\.(\w+)(?:\[(\d+)\])?/) ?? [];
  if (name === 'Permissions') return rule ? `Rules.${rule}` : 'Action';
  if (name === 'Description') return name;
  return isNew ? { Name: 'Source', Peer: 'Peer' }[name] : undefined;
}

/**
 * @param {Ends} ends
 * @param {{isNew?: boolean, saved?: (intention: object) => void}} [options] a new one's ends are only what its fields start with
 */
export function intentionEditor(ends, { isNew = false, saved } = {}) {
  return new Editor({
    id: isNew ? `intentions-new/${draftID(ends)}` : draftID(ends),
    idOf: isNew ? (intention) => draftID(endsOf(intention)) : undefined,
    noun: 'intention',
    toForm: (intention) => ({ ...ends, ...settingsForm(intention ?? { Action: 'allow' }) }),
    holds: (intention, form) => same(settingsForm(intention), settingsForm(settingsOf(form))),
    fieldOf: (message, form) => (form.Action === byRules || !message.includes('.Permissions') ? fieldOf(message, isNew) : undefined),
    recreates: true,
    read,
    write,
    saved,
  });
}

/** @param {string} destination */
export const mayChangeIntention = (destination) => mayChange(kind, destination);

/** Says what an intention does. @param {object} intention as the API has it */
export function describeIntention({ Action, Permissions }) {
  if (Action) return h('span.badge', { class: Action === 'allow' ? 'passing' : 'critical' }, Action);
  return h('ol.permissions', null, Permissions.map((permission) => h('li', null, describePermission(permission))));
}

/** @param {Editor} editor */
export function intentionForm(editor) {
  const isNew = Boolean(editor.spec.idOf);
  const suggested = { list: 'service-names', placeholder: 'a service, or *' };
  return editorForm(editor, [
    isNew && h('div.fields', { key: 'ends' },
      textField(editor, 'Source', 'Source', { ...suggested, autofocus: true }),
      textField(editor, "Source's peer", 'Peer', { placeholder: 'this cluster' }),
      textField(editor, 'Destination', 'Destination', suggested)),
    h('div.fields.last', { key: 'settings' },
      h('label.field', null, h('span', null, 'Action'),
        control(editor, 'select', 'Action', null, Object.entries(actions).map(([value, text]) => h('option', { key: value, value }, text))),
        errorAt(editor, 'Action')),
      textField(editor, 'Description', 'Description')),
    editor.form.Action === byRules && rulesControl(editor),
  ], {
    label: editor.record ? 'Save' : 'Create intention',
    hint: editor.form.Action === byRules && 'The destination must speak HTTP or gRPC.',
    show: (intention) => h('div.theirs', null, describeIntention(intention), h('p', null, intention.Description)),
  });
}

/** @param {Editor} editor @param {() => void} deleted */
export function deleteIntentionButton(editor, deleted) {
  const { record } = editor;
  const run = async () => {
    if (!await replace(endsOf(record), record, null)) throw new Error('The intention has changed since you were asked, so it was not deleted.');
    editor.discard();
    deleted();
    return 'Deleted the intention.';
  };
  return dangerButton({
    label: 'Delete',
    question: `Delete the intention from ${record.SourceName} to ${record.DestinationName}?`,
    consequence: 'An intention of lower precedence then decides, or else the default policy.',
    run,
  });
}
