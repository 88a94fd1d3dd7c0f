// The sections about the mesh, and its tabs on a service's page.

import { paths } from '../icons.js';
import { authorityPage } from '../pages/authority.js';
import { openConfig } from '../pages/config.js';
import { gatewaysPage } from '../pages/gateways.js';
import { intentionsTab, openIntentions } from '../pages/intentions.js';
import { openPeers } from '../pages/peers.js';
import { routingTab } from '../pages/routing.js';
import { topologyTab } from '../pages/topology.js';
import { may, mayAny } from '../rights.js';
import { href, navigate } from '../route.js';
import { loading } from '../states.js';

Object.assign(paths, {
  intentions: 'M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4',
  config: 'M4 7h9M17 7h3M4 17h3M11 17h9M15 4.5v5M9 14.5v5',
  gateways: 'M3 20h18M5 20v-9a7 7 0 0 1 14 0v9M12 4v16',
  peers: 'M9 6a6 6 0 1 0 0 12a6 6 0 1 0 0-12zM15 6a6 6 0 1 0 0 12a6 6 0 1 0 0-12z',
  authority: 'M12 3a6 6 0 1 0 0 12a6 6 0 1 0 0-12zM8.5 14L7 21l5-2.5 5 2.5-1.5-7',
  onward: 'M9 6l6 6-6 6',
});

/** Consul has a page of its own for a service's chain. @param {string} service */
function toRoutingTab(service) {
  queueMicrotask(() => navigate(href('services', service, { tab: 'routing' }), { replace: true }));
  return { title: service, draw: loading };
}

/** @type {Record<string, import('../sections.js').Section>} */
export const meshSections = {
  intentions: { label: 'Intentions', icon: 'intentions', shortcut: 'i', offered: () => mayAny('intentions', 'read'), open: openIntentions },
  config: { label: 'Configuration', icon: 'config', shortcut: 'c', offered: () => mayAny('service', 'read') || may('mesh', '', 'read'), open: openConfig },
  gateways: { label: 'Gateways', icon: 'gateways', shortcut: 'w', offered: () => mayAny('service', 'read'), open: gatewaysPage },
  peers: { label: 'Peers', icon: 'peers', shortcut: 'e', offered: () => may('peering', '', 'read'), open: openPeers },
  authority: { label: 'Authority', icon: 'authority', open: authorityPage },
  'routing-config': { open: toRoutingTab },
};

/** @type {Record<string, import('../pages/service.js').Tab>} */
export const meshTabs = {
  topology: { label: 'Topology', offered: (service) => may('service', service, 'read'), open: topologyTab },
  routing: { label: 'Routing', offered: (service) => may('service', service, 'read'), open: routingTab },
  intentions: { label: 'Intentions', offered: (service) => may('intentions', service, 'read'), open: intentionsTab },
};
