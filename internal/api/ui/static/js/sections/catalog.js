// The sections about services, nodes and the cluster itself.

import { historyPage } from '../pages/history.js';
import { instancePage } from '../pages/instance.js';
import { nodePage } from '../pages/node.js';
import { nodesPage } from '../pages/nodes.js';
import { overviewPage } from '../pages/overview.js';
import { servicePage } from '../pages/service.js';
import { servicesPage } from '../pages/services.js';
import { param } from '../route.js';

/** @type {Record<string, import('../sections.js').Section>} */
export const catalogSections = {
  overview: { label: 'Overview', icon: 'overview', shortcut: 'o', open: overviewPage },
  services: { label: 'Services', icon: 'services', shortcut: 's', open: openService },
  nodes: { label: 'Nodes', icon: 'nodes', shortcut: 'n', open: (name) => (name ? nodePage(name) : nodesPage()) },
  history: { label: 'History', icon: 'history', shortcut: 'h', open: historyPage },
};

function openService(name) {
  if (!name) return servicesPage();
  return param('node') ? instancePage(name, param('node'), param('id')) : servicePage(name);
}
