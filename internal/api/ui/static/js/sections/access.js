// The sections about ACLs.

import { h } from '../dom.js';
import { authMethodPage, authMethodsPage } from '../pages/auth_methods.js';
import { bindingRulePage, bindingRulesPage } from '../pages/binding_rules.js';
import { loginPage, oidcCallbackPage } from '../pages/login.js';
import { policiesPage, policyPage } from '../pages/policies.js';
import { rolePage, rolesPage } from '../pages/roles.js';
import { tokenPage, tokensPage } from '../pages/tokens.js';
import { may } from '../rights.js';
import { agent, param } from '../route.js';
import { blank } from '../widgets.js';

const offered = () => may('acl', '', 'read');

/** @type {Record<string, import('../sections.js').Section>} */
export const accessSections = {
  tokens: { label: 'Tokens', icon: 'key', shortcut: 't', offered, open: records(tokensPage, tokenPage) },
  policies: { label: 'Policies', icon: 'shield', shortcut: 'p', offered, open: records(policiesPage, policyPage) },
  roles: { label: 'Roles', icon: 'role', offered, open: records(rolesPage, rolePage) },
  'auth-methods': { label: 'Auth methods', icon: 'login', offered, open: records(authMethodsPage, authMethodPage) },
  'binding-rules': { open: records(bindingRulesPage, bindingRulePage) },
  login: { open: needsACLs(loginPage) },
  'oidc-callback': { open: needsACLs(oidcCallbackPage) },
};

function records(listPage, recordPage) {
  return needsACLs((id) => (id || param('new') ? recordPage(id) : listPage()));
}

function needsACLs(open) {
  const off = () => blank('shield', 'ACLs are off',
    ['Anyone who can reach this agent may read and change everything. To require tokens, set ',
      h('code', null, 'acl.enabled'), ' on every agent and run ', h('code', null, 'muster acl bootstrap'), '.']);
  return agent.acls ? open : () => ({ title: 'ACLs are off', draw: off });
}
