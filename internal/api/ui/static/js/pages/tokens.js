// ACL tokens: the list, and an editor for one.

import { request, signedInAs } from '../api.js';
import { attempt, dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href, navigate, subpath } from '../route.js';
import { badge, blank, bound, copyButton, facts, field, heading, link, mono, submitting, tags, time } from '../widgets.js';

const anonymousID = '00000000-0000-0000-0000-000000000002';

const nameOf = (token) => token.Description || token.AccessorID;
const isMine = (token) => token.AccessorID === signedInAs()?.AccessorID;

/** Names what gives a token rights, other than its policies. */
function otherGrants({ Roles, ServiceIdentities, NodeIdentities, TemplatedPolicies }) {
  return [
    Roles?.map((role) => `role ${role.Name}`),
    ServiceIdentities?.map((identity) => `service ${identity.ServiceName}`),
    NodeIdentities?.map((identity) => `node ${identity.NodeName}`),
    TemplatedPolicies?.map((policy) => policy.TemplateName),
  ].flatMap((names) => names ?? []);
}

const grants = (token) => [...(token.Policies ?? []).map((policy) => policy.Name), ...otherGrants(token)];

/** @returns {import('../sections.js').Page} */
export function tokensPage() {
  const draw = ({ tokens }) => [
    heading({
      title: 'Tokens',
      badges: badge(count(tokens.length, 'token')),
      actions: h('a.button.primary', { href: href('tokens', 'new') }, 'New token'),
    }),
    list({
      noun: 'tokens',
      items: tokens.toSorted((a, b) => b.CreateIndex - a.CreateIndex),
      key: (t) => t.AccessorID,
      words: (t) => [t.AccessorID, t.Description, grants(t)],
      columns: {
        Token: (t) => [link('tokens', t.AccessorID, nameOf(t)), isMine(t) && badge('yours', 'accent'), t.Local && badge('local')],
        'Accessor ID': (t) => mono(t.AccessorID),
        Rights: (t) => (grants(t).length ? tags(grants(t), 3) : h('span.muted', null, 'None')),
        Expires: (t) => (t.ExpirationTime ? time(t.ExpirationTime) : h('span.muted', null, 'Never')),
      },
      empty: blank('key', 'No tokens', 'A token gives its holder the rights of its policies.'),
    }),
  ];
  return { title: 'Tokens', queries: { tokens: { path: '/v1/acl/tokens' } }, draw };
}

/** @param {string} id or "new" @returns {import('../sections.js').Page} */
export function tokenPage(id) {
  const creating = id === 'new';
  const path = `/v1/acl/token${creating ? '' : subpath(id)}`;
  let form;
  const save = (token) => attempt(async () => {
    // An update replaces the whole token, so what is not edited here is sent back as it is.
    const { SecretID, ...kept } = token ?? {};
    const body = JSON.stringify({ ...kept, Description: form.Description, Policies: [...form.policies].map((ID) => ({ ID })) });
    const { data } = await request('PUT', path, { body });
    navigate(href('tokens', data.AccessorID), { replace: true });
    return `Saved ${nameOf(data)}.`;
  });
  const choice = ({ ID, Name }) => h('label', { key: ID },
    h('input', { type: 'checkbox', checked: form.policies.has(ID), onchange: (event) => form.policies[event.target.checked ? 'add' : 'delete'](ID) }), Name);

  const draw = ({ token, policies }) => {
    if (!creating && !token) return blank('key', 'There is no such token', 'It may have expired or been deleted.');
    form ??= { Description: token?.Description ?? '', policies: new Set(token?.Policies?.map((policy) => policy.ID)) };
    return [
      heading({
        title: token ? nameOf(token) : 'New token',
        crumbs: [link('tokens', '', 'Tokens')],
        actions: token && id !== anonymousID && !isMine(token) && deleteButton(token, path),
      }),
      token && h('section.panel', null, identity(token)),
      h('form.panel.editor', { onsubmit: submitting(() => save(token)) },
        h('div.fields', null, field('Description', bound('input', form, 'Description', { autofocus: creating }))),
        h('fieldset', null, h('legend', null, 'Policies'), policies.toSorted((a, b) => a.Name.localeCompare(b.Name)).map(choice)),
        h('footer', null, h('span'), h('button.primary', null, 'Save'))),
    ];
  };
  return { title: 'Token', queries: { policies: { path: '/v1/acl/policies' }, ...(!creating && { token: { path } }) }, draw };
}

function identity(token) {
  const secret = token.SecretID !== '<hidden>' && token.SecretID;
  return facts([
    ['Accessor ID', [mono(token.AccessorID), copyButton(token.AccessorID, 'accessor ID')]],
    ['Secret ID', secret && [h('details', null, h('summary', null, 'Reveal'), mono(secret)), copyButton(secret, 'secret ID')]],
    ['Created', time(token.CreateTime)],
    ['Expires', token.ExpirationTime && time(token.ExpirationTime)],
    ['Also has', otherGrants(token).length > 0 && tags(otherGrants(token), Infinity)],
  ]);
}

function deleteButton(token, path) {
  return dangerButton({
    label: 'Delete',
    question: `Delete the token ${nameOf(token)}?`,
    consequence: 'Whatever uses it is refused from then on.',
    run: async () => {
      await request('DELETE', path);
      navigate(href('tokens'));
      return 'Deleted the token.';
    },
  });
}
