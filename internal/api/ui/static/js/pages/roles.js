// ACL roles: the list, and an editor for one.

import { h } from '../dom.js';
import { editorForm, textField } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href } from '../route.js';
import { badge, blank, facts, heading } from '../widgets.js';
import { byName, mayManage, newButton, recordLink, recordPage } from './acl_record.js';
import { privilegeNames, Privileges, privilegesForm, privilegeTags } from './privileges.js';

/** @param {Privileges} [privileges] @returns {import('./acl_record.js').Kind} */
const roles = (privileges) => ({
  noun: 'role',
  section: 'roles',
  label: 'Roles',
  icon: 'role',
  path: '/v1/acl/role',
  checkedAs: 'Role',
  consequence: 'Every token that has it loses its policies and identities.',
  idOf: (role) => role.ID,
  nameOf: (role) => role.Name,
  toForm: (role) => ({ Name: role?.Name ?? '', Description: role?.Description ?? '', ...privilegesForm(role) }),
  sets: ['Policies'],
  toBody: (form) => ({ Name: form.Name.trim(), Description: form.Description, ...privileges.toBody(form) }),
  fixed: (_, base) => ({ ID: base?.ID }),
  locate: (form) => `name/${form.Name.trim()}`,
  errors: { Name: /^Invalid Role: .*\bName\b/ },
});

/** @returns {import('../sections.js').Page} */
export function rolesPage() {
  const kind = roles();
  const draw = ({ all }) => [
    heading({ title: 'Roles', badges: badge(count(all.length, 'role')), actions: newButton(kind) }),
    list({
      noun: 'roles',
      items: all.toSorted(byName),
      key: (r) => r.ID,
      words: (r) => [r.Name, r.Description, privilegeNames(r)],
      id: (r) => r.ID,
      columns: { Role: (r) => recordLink(kind, r), Rights: (r) => privilegeTags(r), Description: (r) => r.Description },
      empty: blank('role', 'No roles', 'A role is a named set of policies and identities, which tokens and logins can be given.'),
    }),
  ];
  return { title: 'Roles', queries: { all: { path: '/v1/acl/roles' } }, draw };
}

/** @param {string} id empty for a new one @returns {import('../sections.js').Page} */
export function rolePage(id) {
  const privileges = new Privileges(['Policies']);
  const draw = (editor) => {
    const readonly = !mayManage();
    return editorForm(editor, [
      h('div.fields', null,
        textField(editor, 'Name', 'Name', { required: true, autofocus: !id, readonly }),
        textField(editor, 'Description', 'Description', { readonly })),
      privileges.draw(editor),
    ], {
      readonly,
      hint: id && h('a', { href: href('tokens', '', { role: id }) }, 'Tokens with this role'),
      show: (role) => facts([['Name', role.Name], ['Description', role.Description], ['Rights', privilegeTags(role, Infinity)]]),
    });
  };
  return recordPage(roles(privileges), id, { queries: privileges.queries, follow: (data) => privileges.follow(data), draw });
}
