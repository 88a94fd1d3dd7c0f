// Editing what a token or a role is given: policies, roles, identities and templates.

import { h, redraw } from '../dom.js';
import { number } from '../format.js';
import { icon } from '../icons.js';
import { currentRoute } from '../route.js';
import { link, tags } from '../widgets.js';
import { byName, mayManage, splitNames } from './acl_record.js';

/** @typedef {import('../editor.js').Editor} Editor */
/** @typedef {{kind: string, name: string, datacenters: string}} Identity its kind is service, node or a template's name */

const shownChoices = 40;

const idsOf = (links) => (links ?? []).map(({ ID }) => ID).sort();

/** Returns the fields of a form for a token's or role's privileges. */
export function privilegesForm(record) {
  const row = (kind, name = '', datacenters = []) => ({ kind, name, datacenters: datacenters.join(', ') });
  const { Policies, Roles, ServiceIdentities = [], NodeIdentities = [], TemplatedPolicies = [] } = record ?? {};
  return {
    Policies: idsOf(Policies),
    Roles: idsOf(Roles),
    Identities: [
      ...ServiceIdentities.map((identity) => row('service', identity.ServiceName, identity.Datacenters)),
      ...NodeIdentities.map((identity) => row('node', identity.NodeName, [identity.Datacenter])),
      ...TemplatedPolicies.map((policy) => row(policy.TemplateName, policy.TemplateVariables?.Name, policy.Datacenters)),
    ],
  };
}

/** Names all that a token or role is given. */
export function privilegeNames(record) {
  return [
    ...(record.Policies ?? []).map((policy) => policy.Name),
    ...(record.Roles ?? []).map((role) => `role ${role.Name}`),
    ...privilegesForm(record).Identities.map(({ kind, name }) => `${kind} ${name}`.trim()),
  ];
}

/** @param {any} record @param {number} [most] */
export const privilegeTags = (record, most = 3) =>
  (privilegeNames(record).length > 0 ? tags(privilegeNames(record), most) : h('span.muted', null, 'None'));

/** The privileges of one open page. */
export class Privileges {
  /** What can be linked to, by field. */
  #choices = {};
  #searches = {};

  /** @param {('Policies' | 'Roles')[]} fields the kinds of link that the record has */
  constructor(fields) {
    this.fields = fields;
    this.queries = {
      ...Object.fromEntries(fields.map((field) => [field, { path: `/v1/acl/${field.toLowerCase()}` }])),
      templates: { path: '/v1/acl/templated-policies', everyMs: 60_000 },
    };
  }

  /** Takes the page's data. Call it before the editor follows its record. */
  follow(data) {
    for (const field of this.fields) {
      // The record may be newer than the list.
      const known = [...data[field], ...(data.record?.[field] ?? [])];
      this.#choices[field] = new Map(known.map((choice) => [choice.ID, choice]));
    }
    this.templates = Object.keys(data.templates);
  }

  /** Returns the privileges of a form as the API takes them, without links to what has been deleted. */
  toBody(form) {
    const links = (field) => form[field].filter((ID) => this.#choices[field].has(ID)).map((ID) => ({ ID }));
    const rows = form.Identities.map(({ kind, name, datacenters }) => ({ kind, name: name.trim(), Datacenters: splitNames(datacenters) }));
    const { service = [], node = [], ...templated } = Object.groupBy(rows, (row) => row.kind);
    return {
      ...Object.fromEntries(this.fields.map((field) => [field, links(field)])),
      ServiceIdentities: service.map(({ name, Datacenters }) => ({ ServiceName: name, Datacenters })),
      NodeIdentities: node.flatMap(({ name, Datacenters }) =>
        (Datacenters.length > 0 ? Datacenters : [currentRoute().datacenter]).map((Datacenter) => ({ NodeName: name, Datacenter }))),
      TemplatedPolicies: Object.values(templated).flat()
        .map(({ kind, name, Datacenters }) => ({ TemplateName: kind, TemplateVariables: { Name: name }, Datacenters })),
    };
  }

  /** @param {Editor} editor */
  draw(editor) {
    if (!mayManage()) return this.#summary(editor.record);
    return [this.fields.map((field) => this.#picker(editor, field)), this.#identities(editor)];
  }

  #summary(record) {
    const links = (field) => (record?.[field] ?? []).map(({ ID, Name }) => link(field.toLowerCase(), ID, Name));
    const identities = privilegesForm(record).Identities.map(({ kind, name, datacenters }) => h('span', null, `${kind} ${name}`, datacenters && ` in ${datacenters}`));
    return [...this.fields.map((field) => [field, links(field)]), ['Identities and templates', identities]]
      .map(([title, items]) => h('fieldset', { key: title }, h('legend', null, title), items.length > 0 ? items : h('span.muted', null, 'None')));
  }

  #picker(editor, field) {
    const chosen = new Set(editor.form[field]);
    const stored = new Set(idsOf(editor.record?.[field]));
    const search = this.#searches[field] ?? '';
    const all = [...this.#choices[field].values()].sort(byName);
    // Whatever is chosen is always shown. Only what is stored moves to the front, so that nothing jumps on a click.
    const found = all.filter(({ ID, Name }) => !stored.has(ID) && Name.toLowerCase().includes(search.trim().toLowerCase()));
    const offered = new Set(found.slice(0, shownChoices));
    const shown = [...all.filter(({ ID }) => stored.has(ID)), ...all.filter((c) => offered.has(c) || (chosen.has(c.ID) && !stored.has(c.ID)))];
    const toggle = (ID) => editor.set(field, (chosen.has(ID) ? [...chosen].filter((other) => other !== ID) : [...chosen, ID]).sort());
    const oninput = (event) => {
      this.#searches[field] = event.target.value;
      redraw();
    };
    const label = `Search ${field.toLowerCase()}`;
    return h('fieldset', { key: field },
      h('legend', null, field),
      (all.length > 12 || search) && h('label.search', null, icon('search'), h('input', {
        type: 'search', value: search, oninput, onkeydown: (event) => event.key === 'Enter' && event.preventDefault(), placeholder: label, 'aria-label': label,
      })),
      shown.map(({ ID, Name }) => h('label', { key: ID }, h('input', { type: 'checkbox', checked: chosen.has(ID), onchange: () => toggle(ID) }), Name)),
      all.length === 0 && h('span.muted', null, 'There are none yet.'),
      found.length > shownChoices && h('span.muted', null, `Search to see ${number(found.length - shownChoices)} more.`));
  }

  #identities(editor) {
    const rows = editor.form.Identities;
    const kinds = ['service', 'node', ...this.templates];
    const row = (identity, i) => {
      const edits = (name, label) => ({
        value: identity[name],
        'aria-label': label,
        oninput: (event) => editor.set('Identities', rows.with(i, { ...identity, [name]: event.target.value })),
      });
      const everywhere = identity.kind === 'node' ? currentRoute().datacenter : 'All datacenters';
      return h('div.identity', null,
        h('select', edits('kind', 'Kind'), kinds.map((kind) => h('option', { key: kind }, kind))),
        h('input', { ...edits('name', 'Name'), placeholder: 'Name', spellcheck: 'false' }),
        h('input', { ...edits('datacenters', 'Datacenters'), placeholder: everywhere, spellcheck: 'false' }),
        h('button', { type: 'button', onclick: () => editor.set('Identities', rows.toSpliced(i, 1)) }, 'Remove'));
    };
    const add = (event) => {
      const { parentElement: fieldset } = event.target;
      editor.set('Identities', [...rows, { kind: 'service', name: '', datacenters: '' }]);
      requestAnimationFrame(() => [...fieldset.querySelectorAll('[aria-label=Name]')].at(-1)?.focus());
    };
    return h('fieldset.identities', null,
      h('legend', null, 'Identities and templates'),
      rows.map(row),
      h('button', { type: 'button', onclick: add }, 'Add an identity'));
  }
}
