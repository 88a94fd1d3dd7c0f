// The sections about services, nodes and the cluster itself.

import { findingsPage } from '../pages/findings.js';
import { historyPage } from '../pages/history.js';
import { instancePage } from '../pages/instance.js';
import { migrationPage } from '../pages/migration.js';
import { nodePage } from '../pages/node.js';
import { nodesPage } from '../pages/nodes.js';
import { overviewPage } from '../pages/overview.js';
import { servicePage } from '../pages/service.js';
import { servicesPage } from '../pages/services.js';
import { may, mayAny } from '../rights.js';
import { currentRoute, param } from '../route.js';

const mayOperate = () => may('operator', '', 'read');

/** @type {Record<string, import('../sections.js').Section>} */
export const catalogSections = {
  overview: { label: 'Overview', icon: 'overview', shortcut: 'o', open: overviewPage },
  services: { label: 'Services', icon: 'services', shortcut: 's', open: openService },
  nodes: { label: 'Nodes', icon: 'nodes', shortcut: 'n', open: (name) => (name ? nodePage(name) : nodesPage()) },
  findings: { label: 'Findings', icon: 'warning', shortcut: 'f', offered: () => mayOperate() || mayAny('agent', 'read'), open: findingsPage },
  history: { label: 'History', icon: 'history', shortcut: 'h', offered: mayOperate, open: historyPage },
  // The overview leads to it for as long as there is a migration.
  migration: { label: 'Migration', icon: 'nodes', shortcut: 'm', offered: () => currentRoute().section === 'migration', open: migrationPage },
};

function openService(name) {
  if (!name) return servicesPage();
  return param('node') ? instancePage(name, param('node'), param('id')) : servicePage(name);
}
