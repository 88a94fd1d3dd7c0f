// ACL policies: the list, and an editor for one.

import { request } from '../api.js';
import { attempt, dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href, navigate, subpath } from '../route.js';
import { badge, blank, bound, field, heading, link, submitting, tags } from '../widgets.js';

const isBuiltIn = (policy) => policy.ID?.startsWith('00000000-0000-0000-0000-');

/** @returns {import('../sections.js').Page} */
export function policiesPage() {
  const draw = ({ policies }) => [
    heading({
      title: 'Policies',
      badges: badge(count(policies.length, 'policy', 'policies')),
      actions: h('a.button.primary', { href: href('policies', 'new') }, 'New policy'),
    }),
    list({
      noun: 'policies',
      items: policies.toSorted((a, b) => a.Name.localeCompare(b.Name)),
      key: (p) => p.ID,
      words: (p) => [p.Name, p.ID, p.Description],
      columns: {
        Policy: (p) => [link('policies', p.ID, p.Name), isBuiltIn(p) && badge('built in')],
        Description: (p) => p.Description,
        Datacenters: (p) => (p.Datacenters?.length ? tags(p.Datacenters) : h('span.muted', null, 'All')),
      },
      empty: blank('shield', 'No policies', 'A policy is a set of rules that tokens can be given.'),
    }),
  ];
  return { title: 'Policies', queries: { policies: { path: '/v1/acl/policies' } }, draw };
}

/** @param {string} id or "new" @returns {import('../sections.js').Page} */
export function policyPage(id) {
  const creating = id === 'new';
  const path = `/v1/acl/policy${creating ? '' : subpath(id)}`;
  let form = creating ? { Name: '', Description: '', Rules: '' } : null;
  const save = () => attempt(async () => {
    const { ID, Name, Description, Rules, Datacenters } = form;
    await request('PUT', path, { body: JSON.stringify({ ID, Name: Name.trim(), Description, Rules, Datacenters }) });
    navigate(href('policies'));
    return `Saved ${Name}.`;
  });
  const draw = ({ policy }) => {
    if (!creating && !policy) return blank('shield', 'There is no such policy', 'It may have been deleted.');
    form ??= { ...policy };
    const readonly = isBuiltIn(form);
    return [
      heading({
        title: policy?.Name ?? 'New policy',
        crumbs: [link('policies', '', 'Policies')],
        badges: readonly && badge('built in'),
        actions: policy && !readonly && deleteButton(policy, path),
      }),
      h('form.panel.editor', { onsubmit: submitting(save) },
        h('div.fields', null,
          field('Name', bound('input', form, 'Name', { required: true, autofocus: creating, readonly })),
          field('Description', bound('input', form, 'Description', { readonly }))),
        bound('textarea', form, 'Rules', { rows: 16, readonly, 'aria-label': 'Rules', placeholder: 'service_prefix "" {\n  policy = "read"\n}' }),
        h('footer', null, h('span.muted', null, 'Rules are HCL or JSON.'), h('button.primary', { disabled: readonly }, 'Save'))),
    ];
  };
  return { title: 'Policy', queries: creating ? {} : { policy: { path } }, draw };
}

function deleteButton(policy, path) {
  return dangerButton({
    label: 'Delete',
    question: `Delete the policy ${policy.Name}?`,
    consequence: 'Every token and role that has it loses what it allows.',
    run: async () => {
      await request('DELETE', path);
      navigate(href('policies'));
      return `Deleted ${policy.Name}.`;
    },
  });
}
