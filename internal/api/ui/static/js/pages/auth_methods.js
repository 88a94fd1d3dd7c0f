// Auth methods: the list, and an editor for one with its binding rules.

import { h } from '../dom.js';
import { editorForm, selectField, textBox, textField } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { href } from '../route.js';
import { badge, blank, heading } from '../widgets.js';
import { byName, mayManage, newButton, recordLink, recordPage } from './acl_record.js';
import { rulesOfMethod } from './binding_rules.js';
import { redirectURI } from './login.js';

/** The settings that each type needs, to show what to write. */
const examples = () => ({
  jwt: { JWKSURL: 'https://ci.example.com/keys', BoundAudiences: ['muster'], ClaimMappings: { project: 'project' } },
  oidc: { OIDCDiscoveryURL: 'https://id.example.com', OIDCClientID: 'muster', OIDCClientSecret: '…', AllowedRedirectURIs: [redirectURI()] },
  kubernetes: { Host: 'https://192.0.2.1:6443', CACert: '…', ServiceAccountJWT: '…' },
  'aws-iam': { BoundIAMPrincipalARNs: ['arn:aws:iam::123456789012:role/web'] },
});

/** Parses a configuration with its keys sorted, as the servers store it. @param {string} text */
function parseConfig(text) {
  const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value);
  try {
    return JSON.parse(text.trim() || '{}', sorted);
  } catch (error) {
    throw new Error(`Config is not JSON: ${error.message}`);
  }
}

/** Spells 1h0m0s as 1h. @param {string} duration */
const shortDuration = (duration) => duration.trim().replace(/(?<=[hm])0m|(?<=m)0s/g, '');

/** @type {import('./acl_record.js').Kind} */
const methods = {
  noun: 'auth method',
  section: 'auth-methods',
  label: 'Auth methods',
  icon: 'login',
  path: '/v1/acl/auth-method',
  consequence: 'Its binding rules are deleted too, and so is every token that it made. If you logged in with it, that includes yours.',
  idOf: (method) => method.Name,
  nameOf: (method) => method.Name,
  toForm: (method) => ({
    Name: method?.Name ?? '',
    Type: method?.Type ?? 'jwt',
    DisplayName: method?.DisplayName ?? '',
    Description: method?.Description ?? '',
    MaxTokenTTL: shortDuration(method?.MaxTokenTTL ?? ''),
    TokenLocality: method?.TokenLocality || 'local',
    TokenNameFormat: method?.TokenNameFormat ?? '',
    Config: method ? JSON.stringify(method.Config ?? {}, null, 2) : '',
  }),
  toBody: (form) => ({ ...form, Name: form.Name.trim(), MaxTokenTTL: shortDuration(form.MaxTokenTTL) || undefined, Config: parseConfig(form.Config) }),
  locate: (form) => form.Name.trim(),
  errors: { Config: /\bConfig\b/, MaxTokenTTL: /MaxTokenTTL/, TokenNameFormat: /TokenNameFormat/, Name: /\bName\b/ },
};

/** @returns {import('../sections.js').Page} */
export function authMethodsPage() {
  const draw = ({ all }) => [
    heading({ title: 'Auth methods', badges: badge(count(all.length, 'method')), actions: newButton(methods) }),
    list({
      noun: 'auth methods',
      items: all.toSorted(byName),
      key: (m) => m.Name,
      words: (m) => [m.Name, m.Type, m.Description || m.DisplayName],
      columns: {
        Method: (m) => [recordLink(methods, m), badge(m.Type)],
        'Tokens last': (m) => (m.MaxTokenTTL ? shortDuration(m.MaxTokenTTL) : h('span.muted', null, 'Until they log out')),
        Description: (m) => m.Description || m.DisplayName,
      },
      empty: blank('login', 'No auth methods', 'A method lets a person or a workload trade a credential that they already have for a token.'),
    }),
  ];
  return { title: 'Auth methods', queries: { all: { path: '/v1/acl/auth-methods' } }, draw };
}

/** @param {string} name empty for a new one @returns {import('../sections.js').Page} */
export function authMethodPage(name) {
  const draw = (editor, { rules }) => {
    const readonly = !mayManage();
    const example = JSON.stringify(examples()[editor.form.Type], null, 2);
    return [
      editorForm(editor, [
        h('div.fields', null,
          !name && textField(editor, 'Name', 'Name', { required: true, autofocus: true }),
          !name && selectField(editor, 'Type', 'Type', Object.keys(examples())),
          textField(editor, 'Display name', 'DisplayName', { readonly }),
          textField(editor, 'Description', 'Description', { readonly }),
          textField(editor, 'Tokens last', 'MaxTokenTTL', { placeholder: 'As in 8h', readonly }),
          selectField(editor, 'Tokens are', 'TokenLocality', ['local', 'global'], { disabled: readonly }),
          textField(editor, 'Tokens are named', 'TokenNameFormat', { placeholder: '${auth_method_type}-${auth_method_name}', readonly })),
        h('details.config', { open: !name || editor.draft?.error?.field === 'Config' },
          h('summary', null, name ? 'Config, which may hold secrets' : 'Config, in JSON'),
          textBox(editor, 'Config', 'Config', { rows: 12, placeholder: example, readonly })),
      ], { readonly, hint: name && h('a', { href: href('tokens', '', { authmethod: name }) }, 'Tokens from this method') }),
      editor.record && rulesOfMethod(editor.record.Name, rules),
    ];
  };
  const queries = name ? { rules: { path: '/v1/acl/binding-rules', params: { authmethod: name } } } : {};
  return recordPage(methods, name, { queries, draw, badges: (method) => badge(method.Type) });
}
