// ACL tokens: the list, and an editor for one.

import { signedInAs } from '../api.js';
import { h } from '../dom.js';
import { editorForm, textField } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href, param, subpath } from '../route.js';
import { badge, blank, copyButton, facts, heading, link, mono, tabBar, time } from '../widgets.js';
import { mayManage, newButton, newID, recordLink, recordPage } from './acl_record.js';
import { privilegeNames, Privileges, privilegesForm, privilegeTags } from './privileges.js';
import { drawRights } from './token_rights.js';

const anonymousID = '00000000-0000-0000-0000-000000000002';

const isMine = (token) => token.AccessorID === signedInAs()?.AccessorID;

const badges = (token) => [isMine(token) && badge('yours', 'accent'), token.Local && badge('local')];

/** @param {Privileges} [privileges] @returns {import('./acl_record.js').Kind} */
const tokens = (privileges) => ({
  noun: 'token',
  section: 'tokens',
  label: 'Tokens',
  icon: 'key',
  path: '/v1/acl/token',
  checkedAs: 'Token',
  consequence: 'Whatever uses it is refused from then on.',
  idOf: (token) => token.AccessorID,
  nameOf: (token) => token.Description || token.AccessorID,
  // A new token's ID is chosen here, so that sending it again cannot make a second one.
  toForm: (token) => ({ Description: token?.Description ?? '', ...privilegesForm(token), ...(!token && { AccessorID: newID(), TTL: '' }) }),
  sets: ['Policies', 'Roles'],
  toBody: (form) => ({ Description: form.Description, ...privileges.toBody(form) }),
  fixed: (form, base) => {
    if (!base) return { AccessorID: form.AccessorID, ExpirationTTL: form.TTL.trim() || undefined };
    // An update replaces the whole token, so what is not edited here is sent back as it is.
    const { SecretID, ...kept } = base;
    return kept;
  },
  locate: (form) => form.AccessorID,
  errors: { TTL: /ExpirationTTL/ },
});

/** The filters that other pages link to, and how to say each. */
const filters = { policy: 'with one policy', role: 'with one role', authmethod: 'from one auth method' };

/** @returns {import('../sections.js').Page} */
export function tokensPage() {
  const kind = tokens();
  const filter = Object.keys(filters).find(param);
  const draw = ({ all }) => [
    heading({
      title: 'Tokens',
      badges: [badge(count(all.length, 'token')), filter && [badge(filters[filter], 'accent'), link('tokens', '', 'Show all tokens')]],
      actions: newButton(kind),
    }),
    list({
      noun: 'tokens',
      items: all.toSorted((a, b) => b.CreateIndex - a.CreateIndex),
      key: (t) => t.AccessorID,
      words: (t) => [t.AccessorID, t.Description, privilegeNames(t)],
      columns: {
        Token: (t) => [recordLink(kind, t), badges(t)],
        Rights: (t) => privilegeTags(t),
        Expires: (t) => (t.ExpirationTime ? time(t.ExpirationTime) : h('span.muted', null, 'Never')),
        'Accessor ID': (t) => mono(t.AccessorID),
      },
      empty: blank('key', 'No tokens', 'A token gives its holder the rights of its policies and roles.'),
    }),
  ];
  return { title: 'Tokens', queries: { all: { path: '/v1/acl/tokens', params: filter && { [filter]: param(filter) } } }, draw };
}

/** @param {string} id empty for a new one @returns {import('../sections.js').Page} */
export function tokenPage(id) {
  const privileges = new Privileges(['Policies', 'Roles']);
  const explaining = Boolean(id) && param('tab') === 'rights';
  const path = `/v1/acl/explain${subpath(id)}`;
  const question = param('resource') && { answer: { path, params: { resource: param('resource'), name: param('name') }, optional: true } };
  const tabs = () => tabBar([
    { label: 'Settings', href: href('tokens', id), current: !explaining },
    { label: 'What it may do', href: href('tokens', id, { tab: 'rights' }), current: explaining },
  ]);
  const settings = (editor) => [
    editor.record && h('section.panel', null, identity(editor.record)),
    editorForm(editor, [
      h('div.fields', null,
        textField(editor, 'Description', 'Description', { autofocus: !id, readonly: !mayManage() }),
        !id && textField(editor, 'Expires after', 'TTL', { placeholder: 'Never, or as in 8h' })),
      privileges.draw(editor),
    ], { readonly: !mayManage(), show: (token) => facts([['Description', token.Description], ['Rights', privilegeTags(token, Infinity)]]) }),
  ];
  return recordPage(tokens(privileges), id, {
    queries: { ...privileges.queries, ...(explaining && { explanation: { path }, ...question }) },
    follow: (data) => privileges.follow(data),
    badges,
    permanent: (token) => token.AccessorID === anonymousID || isMine(token),
    draw: (editor, data, results) => [id && tabs(), explaining ? drawRights(id, data.explanation, results.answer) : settings(editor)],
  });
}

function identity(token) {
  const secret = token.SecretID !== '<hidden>' && token.SecretID;
  return facts([
    ['Accessor ID', [mono(token.AccessorID), copyButton(token.AccessorID, 'accessor ID')]],
    ['Secret ID', secret && [h('details', null, h('summary', null, 'Reveal'), mono(secret)), copyButton(secret, 'secret ID')]],
    ['Created', time(token.CreateTime)],
    ['Expires', token.ExpirationTime && time(token.ExpirationTime)],
    ['Made by a login to', token.AuthMethod && link('auth-methods', token.AuthMethod)],
  ]);
}
