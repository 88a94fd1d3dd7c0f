// The list of nodes.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { list } from '../list.js';
import { emptyBecause } from '../states.js';
import { badge, blank, heading, healthBar, link, mono, worst } from '../widgets.js';

const traits = (node) => [node.Server && 'server', node.External && 'external', node.Failed && 'failed'].filter(Boolean);
const tones = { server: 'accent', failed: 'critical' };

/** @returns {import('../sections.js').Page} */
export function nodesPage() {
  const draw = ({ nodes }) => [
    heading({ title: 'Nodes', badges: badge(count(nodes.length, 'node')) }),
    list({
      noun: 'nodes',
      items: nodes,
      key: (n) => n.Name,
      words: (n) => [n.Name, n.Address, n.ID, traits(n)],
      status: (n) => worst(n.Checks),
      columns: {
        Node: (n) => [link('nodes', n.Name), traits(n).map((trait) => badge(trait, tones[trait]))],
        Address: (n) => mono(n.Address),
        Services: (n) => number(n.Services),
        Checks: (n) => (Object.values(n.Checks).some(Boolean) ? healthBar(n.Checks) : h('span.muted', null, 'None')),
      },
      empty: blank('nodes', 'No nodes', emptyBecause('An agent shows here as soon as it joins.')),
    }),
  ];
  return { title: 'Nodes', queries: { nodes: { path: '/v1/summary/nodes' } }, draw };
}
