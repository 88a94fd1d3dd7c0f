// Binding rules: lists of them, and an editor for one.

import { h } from '../dom.js';
import { editorForm, selectField, textField } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { param } from '../route.js';
import { badge, blank, heading, link } from '../widgets.js';
import { mayManage, newButton, newID, recordLink, recordPage } from './acl_record.js';

const templated = 'templated-policy';
const bindTypes = ['service', 'node', 'role', 'policy', templated];

/** @type {import('./acl_record.js').Kind} */
const rules = {
  noun: 'binding rule',
  section: 'binding-rules',
  label: 'Binding rules',
  icon: 'login',
  path: '/v1/acl/binding-rule',
  consequence: 'Later logins no longer get what it gives. Tokens that exist keep it.',
  idOf: (rule) => rule.ID,
  nameOf: (rule) => `${rule.BindType} ${rule.BindName} ${rule.BindVars?.Name ?? ''}`.trim(),
  toForm: (rule) => ({
    ID: rule?.ID ?? newID(),
    AuthMethod: rule?.AuthMethod ?? param('method'),
    Description: rule?.Description ?? '',
    Selector: rule?.Selector ?? '',
    BindType: rule?.BindType ?? bindTypes[0],
    BindName: rule?.BindName ?? '',
    BindVars: rule?.BindVars?.Name ?? '',
  }),
  toBody: (form) => ({ ...form, BindName: form.BindName.trim(), BindVars: { Name: form.BindType === templated ? form.BindVars.trim() : '' } }),
  locate: (form) => form.ID,
  choosesID: true,
  errors: { Selector: /Selector is/, BindName: /BindName/ },
};

function ruleList(items, moreColumns) {
  return list({
    noun: 'binding rules',
    items: items.toSorted((a, b) => a.CreateIndex - b.CreateIndex),
    key: (r) => r.ID,
    words: (r) => [rules.nameOf(r), r.Selector, r.Description, r.AuthMethod],
    id: (r) => r.ID,
    columns: {
      Gives: (r) => recordLink(rules, r),
      'To logins where': (r) => (r.Selector ? h('code', null, r.Selector) : h('span.muted', null, 'Every login')),
      ...moreColumns,
      Description: (r) => r.Description,
    },
    empty: blank('login', 'No binding rules', 'A login is refused unless a rule gives it something.'),
  });
}

/** For a method's page. @param {string} method @param {any[]} items */
export const rulesOfMethod = (method, items) => [
  h('div.title', null, h('h2', null, 'Binding rules'), h('div.actions', null, newButton(rules, { method }))),
  ruleList(items),
];

/** @returns {import('../sections.js').Page} */
export function bindingRulesPage() {
  const draw = ({ all }) => [
    heading({ title: 'Binding rules', crumbs: [link('auth-methods', '', 'Auth methods')], badges: badge(count(all.length, 'rule')), actions: newButton(rules) }),
    ruleList(all, { Method: (r) => link('auth-methods', r.AuthMethod) }),
  ];
  return { title: 'Binding rules', queries: { all: { path: '/v1/acl/binding-rules' } }, draw };
}

/** @param {string} id empty for a new one @returns {import('../sections.js').Page} */
export function bindingRulePage(id) {
  const draw = (editor, { methods }) => {
    const readonly = !mayManage();
    const { AuthMethod, BindType } = editor.form;
    return editorForm(editor, [
      h('div.fields', null,
        !id && selectField(editor, 'Auth method', 'AuthMethod', methods.map((method) => method.Name), { required: true }),
        textField(editor, 'For logins where', 'Selector', { placeholder: 'Every login, or as in: ops in list.groups', autofocus: !id, readonly })),
      h('div.fields', null,
        selectField(editor, 'Give a', 'BindType', bindTypes, { disabled: readonly }),
        textField(editor, 'Named', 'BindName', { placeholder: BindType === templated ? 'builtin/service' : 'As in ${value.project}', required: true, readonly }),
        BindType === templated && textField(editor, 'With the name', 'BindVars', { readonly }),
        textField(editor, 'Description', 'Description', { readonly })),
    ], { readonly, hint: AuthMethod && ['A rule of ', link('auth-methods', AuthMethod)] });
  };
  return recordPage(rules, id, { queries: id ? {} : { methods: { path: '/v1/acl/auth-methods' } }, draw });
}
