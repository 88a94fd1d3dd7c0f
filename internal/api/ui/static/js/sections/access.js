// The sections about ACLs.

import { h } from '../dom.js';
import { loginPage } from '../pages/login.js';
import { policiesPage, policyPage } from '../pages/policies.js';
import { tokenPage, tokensPage } from '../pages/tokens.js';
import { agent } from '../route.js';
import { blank } from '../widgets.js';

/** @type {Record<string, import('../sections.js').Section>} */
export const accessSections = {
  tokens: { label: 'Tokens', icon: 'key', shortcut: 't', open: needsACLs((id) => (id ? tokenPage(id) : tokensPage())) },
  policies: { label: 'Policies', icon: 'shield', shortcut: 'p', open: needsACLs((id) => (id ? policyPage(id) : policiesPage())) },
  login: { open: needsACLs(loginPage) },
};

function needsACLs(open) {
  const off = () => blank('shield', 'ACLs are off',
    ['Anyone who can reach this agent may read and change everything. To require tokens, set ',
      h('code', null, 'acl.enabled'), ' on every agent and run ', h('code', null, 'muster acl bootstrap'), '.']);
  return agent.acls ? open : () => ({ title: 'ACLs are off', draw: off });
}
