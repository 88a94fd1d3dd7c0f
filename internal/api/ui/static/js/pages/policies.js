// ACL policies: the list, and an editor for one.

import { h } from '../dom.js';
import { editorForm, textBox, textField } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href } from '../route.js';
import { badge, blank, heading, tags } from '../widgets.js';
import { byName, mayManage, newButton, recordLink, recordPage, splitNames } from './acl_record.js';

const isBuiltIn = (policy) => Boolean(policy?.ID.startsWith('00000000-0000-0000-0000-'));

const badges = (policy) => isBuiltIn(policy) && badge('built in');

/** @type {import('./acl_record.js').Kind} */
const policies = {
  noun: 'policy',
  section: 'policies',
  label: 'Policies',
  icon: 'shield',
  path: '/v1/acl/policy',
  checkedAs: 'Policy',
  consequence: 'Every token and role that has it loses its rules.',
  idOf: (policy) => policy.ID,
  nameOf: (policy) => policy.Name,
  toForm: (policy) => ({
    Name: policy?.Name ?? '',
    Description: policy?.Description ?? '',
    Datacenters: policy?.Datacenters?.join(', ') ?? '',
    Rules: policy?.Rules ?? '',
  }),
  toBody: ({ Name, Description, Datacenters, Rules }) => ({ Name: Name.trim(), Description, Datacenters: splitNames(Datacenters), Rules }),
  fixed: (_, base) => ({ ID: base?.ID }),
  locate: (form) => `name/${form.Name.trim()}`,
  errors: { Rules: /ACL rules/, Name: /\bName\b|names that/ },
};

/** @returns {import('../sections.js').Page} */
export function policiesPage() {
  const draw = ({ all }) => [
    heading({ title: 'Policies', badges: badge(count(all.length, 'policy', 'policies')), actions: newButton(policies) }),
    list({
      noun: 'policies',
      items: all.toSorted(byName),
      key: (p) => p.ID,
      words: (p) => [p.Name, p.Description, p.Datacenters ?? []],
      id: (p) => p.ID,
      columns: {
        Policy: (p) => [recordLink(policies, p), badges(p)],
        Description: (p) => p.Description,
        Datacenters: (p) => (p.Datacenters?.length ? tags(p.Datacenters) : h('span.muted', null, 'All')),
      },
      empty: blank('shield', 'No policies', 'A policy is a set of rules that tokens can be given.'),
    }),
  ];
  return { title: 'Policies', queries: { all: { path: '/v1/acl/policies' } }, draw };
}

/** @param {string} id empty for a new one @returns {import('../sections.js').Page} */
export function policyPage(id) {
  const draw = (editor) => {
    const readonly = !mayManage() || isBuiltIn(editor.record);
    const holders = id && h('a', { href: href('tokens', '', { policy: id }) }, 'Tokens with this policy');
    return editorForm(editor, [
      h('div.fields', null,
        textField(editor, 'Name', 'Name', { required: true, autofocus: !id, readonly }),
        textField(editor, 'Description', 'Description', { readonly }),
        textField(editor, 'Datacenters', 'Datacenters', { placeholder: 'All', readonly })),
      textBox(editor, 'Rules', 'Rules', { readonly, placeholder: 'service_prefix "" {\n  policy = "read"\n}' }),
    ], { readonly, hint: holders || 'Rules are HCL or JSON.' });
  };
  return recordPage(policies, id, { draw, badges, permanent: isBuiltIn });
}
