// The gateways at the mesh's edges.

import { h } from '../dom.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { entryHref, mayChange } from '../mesh/entries.js';
import { href } from '../route.js';
import { emptyBecause, gap, none } from '../states.js';
import { badge, blank, command, heading, healthBar, tags, worst } from '../widgets.js';

const kinds = { 'ingress-gateway': 'Ingress', 'api-gateway': 'API', 'terminating-gateway': 'Terminating', 'mesh-gateway': 'Mesh' };

const isRunning = ({ Instances: tally }) => tally.Passing + tally.Warning + tally.Critical > 0;
const needsEntry = (gateway) => gateway.Kind !== 'mesh-gateway';

/** @returns {import('../sections.js').Page} */
export function gatewaysPage() {
  const draw = ({ gateways }, { gateways: result }) => [
    heading({ title: 'Gateways', badges: badge(count(gateways.length, 'gateway')) }),
    list({
      noun: 'gateways',
      items: gateways,
      key: (g) => `${g.Kind}/${g.Name}`,
      words: (g) => [g.Name, kinds[g.Kind], g.Services],
      status: (g) => statusOf(g, result),
      columns: {
        Gateway: (g) => h('a', { href: href('services', g.Name, needsEntry(g) ? { tab: 'topology' } : {}) }, g.Name),
        Kind: (g) => kinds[g.Kind],
        Health: (g) => (isRunning(g) ? healthBar(g.Instances) : none(result, 'No instances')),
        Serves: (g) => {
          if (!needsEntry(g)) return h('span.muted', null, 'Other datacenters and peers');
          return g.Services ? tags(g.Services) : none(result, 'No services');
        },
        Entry: entryLink,
      },
      empty: blank('gateways', 'No gateways', emptyBecause('A gateway carries traffic into the mesh, out of it, or to another datacenter.', result),
        command('muster connect envoy -gateway=ingress -register -service edge')),
    }),
  ];
  return { title: 'Gateways', queries: { gateways: { path: '/v1/summary/gateways' } }, draw };
}

function statusOf(gateway, result) {
  if (!isRunning(gateway)) return gap(result) ? 'warning' : 'critical';
  const health = worst(gateway.Instances);
  return health === 'passing' && needsEntry(gateway) && !gateway.HasEntry ? 'warning' : health;
}

function entryLink(gateway) {
  const { Kind, Name, HasEntry } = gateway;
  if (!needsEntry(gateway)) return h('span.muted', null, 'Needs none');
  if (HasEntry) return h('a', { href: entryHref(Kind, Name) }, Kind);
  return [h('span.figure.warning', null, 'Missing'), mayChange(Kind, Name) && [' ', h('a', { href: entryHref(Kind, Name) }, 'Write it')]];
}
