// The sections of the UI, in the order of the menu.

import { h } from './dom.js';
import { historyPage } from './pages/history.js';
import { instancePage } from './pages/instance.js';
import { keyPage, newKeyPage } from './pages/key.js';
import { folderPage } from './pages/kv.js';
import { loginPage } from './pages/login.js';
import { nodePage } from './pages/node.js';
import { nodesPage } from './pages/nodes.js';
import { overviewPage } from './pages/overview.js';
import { policiesPage, policyPage } from './pages/policies.js';
import { servicePage, servicesPage } from './pages/services.js';
import { sessionsPage } from './pages/sessions.js';
import { tokenPage, tokensPage } from './pages/tokens.js';
import { agent, href, param } from './route.js';
import { blank } from './widgets.js';

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {Record<string, import('./live.js').Query>} [queries]
 * @property {(data: Record<string, any>) => import('./dom.js').Content} draw gets each query's data under its name
 */

/** @typedef {{label?: string, icon?: string, shortcut?: string, open: (name: string) => Page}} Section */

/** @type {Map<string, Section>} */
export const sections = new Map(Object.entries({
  overview: { label: 'Overview', icon: 'overview', shortcut: 'o', open: overviewPage },
  services: { label: 'Services', icon: 'services', shortcut: 's', open: openService },
  nodes: { label: 'Nodes', icon: 'nodes', shortcut: 'n', open: (name) => (name ? nodePage(name) : nodesPage()) },
  kv: { label: 'Key/value', icon: 'folder', shortcut: 'k', open: openKey },
  sessions: { label: 'Sessions', icon: 'lock', shortcut: 'l', open: sessionsPage },
  history: { label: 'History', icon: 'history', shortcut: 'h', open: historyPage },
  tokens: { label: 'Tokens', icon: 'key', shortcut: 't', open: needsACLs((id) => (id ? tokenPage(id) : tokensPage())) },
  policies: { label: 'Policies', icon: 'shield', shortcut: 'p', open: needsACLs((id) => (id ? policyPage(id) : policiesPage())) },
  login: { open: needsACLs(loginPage) },
}));

function openService(name) {
  if (!name) return servicesPage();
  return param('node') ? instancePage(name, param('node'), param('id')) : servicePage(name);
}

function openKey(name) {
  if (param('new')) return newKeyPage(name);
  const folder = name === '' || name.endsWith('/');
  return folder && !param('value') ? folderPage(name) : keyPage(name);
}

function needsACLs(open) {
  const off = () => blank('shield', 'ACLs are off',
    ['Anyone who can reach this agent may read and change everything. To require tokens, set ',
      h('code', null, 'acl.enabled'), ' on every agent and run ', h('code', null, 'muster acl bootstrap'), '.']);
  return agent.acls ? open : () => ({ title: 'ACLs are off', draw: off });
}

/** @returns {Page} */
export function missingPage() {
  const draw = () => blank('search', 'There is no such page', 'The link may be mistyped.',
    h('a.button', { href: href('overview') }, 'Go to the overview'));
  return { title: 'No such page', draw };
}
