// The list of nodes.

import { count, number } from '../format.js';
import { list } from '../list.js';
import { emptyBecause, none } from '../states.js';
import { badge, blank, heading, healthBar, mono, nodeLink, worst } from '../widgets.js';

const traits = (node) => [node.Server && 'server', node.External && 'external', node.Failed && 'failed'].filter(Boolean);
const tones = { server: 'accent', failed: 'critical' };

/** @returns {import('../sections.js').Page} */
export function nodesPage() {
  const draw = ({ nodes }, results) => [
    heading({ title: 'Nodes', badges: badge(count(nodes.length, 'node')) }),
    list({
      noun: 'nodes',
      items: nodes,
      key: (n) => n.Name,
      words: (n) => [n.Name, n.Address, traits(n)],
      id: (n) => n.ID,
      status: (n) => worst(n.Checks),
      columns: {
        Node: (n) => [nodeLink(n.Name, n.ID), traits(n).map((trait) => badge(trait, tones[trait]))],
        Checks: (n) => (Object.values(n.Checks).some(Boolean) ? healthBar(n.Checks) : none(results.nodes)),
        Address: (n) => mono(n.Address),
        Services: (n) => number(n.Services),
      },
      empty: blank('nodes', 'No nodes', emptyBecause('An agent shows here as soon as it joins.', results.nodes)),
    }),
  ];
  return { title: 'Nodes', queries: { nodes: { path: '/v1/summary/nodes' } }, draw };
}
