// The list of services, and the instances of one.

import { h } from '../dom.js';
import { count, hostPort, number } from '../format.js';
import { list } from '../list.js';
import { subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { badge, blank, command, heading, healthBar, instanceLink, link, mono, tags, tallyOf, worst } from '../widgets.js';

const size = ({ Instances: tally }) => tally.Passing + tally.Warning + tally.Critical;

/** @returns {import('../sections.js').Page} */
export function servicesPage() {
  const draw = ({ services }) => [
    heading({
      title: 'Services',
      badges: badge(`${count(services.length, 'service')}, ${count(services.reduce((sum, s) => sum + size(s), 0), 'instance')}`),
    }),
    list({
      noun: 'services',
      items: services,
      key: (s) => s.Name,
      words: (s) => [s.Name, s.Tags],
      status: (s) => worst(s.Instances),
      columns: {
        Service: (s) => link('services', s.Name),
        Instances: (s) => number(size(s)),
        Health: (s) => healthBar(s.Instances),
        Tags: (s) => tags(s.Tags),
      },
      empty: blank('services', 'No services', emptyBecause('Register one with any agent, and it shows here at once.'),
        command('muster services register -name=web -port=8080')),
    }),
  ];
  return { title: 'Services', queries: { services: { path: '/v1/summary/services' } }, draw };
}

/** @param {string} name @returns {import('../sections.js').Page} */
export function servicePage(name) {
  const draw = ({ instances }) => [
    heading({
      title: name,
      crumbs: [link('services', '', 'Services')],
      badges: badge(count(instances.length, 'instance')),
      actions: instances.length > 0 && healthBar(tallyOf(instances)),
    }),
    list({
      noun: 'instances',
      items: instances,
      key: (i) => `${i.Node}\n${i.ID}`,
      words: (i) => [i.ID, i.Node, hostPort(i.Address, i.Port), i.Tags, i.Problem],
      status: (i) => i.Status,
      columns: {
        Instance: (i) => instanceLink(name, i.Node, i.ID),
        Node: (i) => link('nodes', i.Node),
        Address: (i) => mono(hostPort(i.Address, i.Port)),
        Checks: (i) => (i.Problem ? h('span.figure', { class: i.Status }, i.Problem) : h('span.muted', null, 'None failing')),
        Tags: (i) => tags(i.Tags),
      },
      empty: blank('services', 'No instances', emptyBecause('Nothing is registered under this name now.')),
    }),
  ];
  return { title: name, queries: { instances: { path: `/v1/summary/service${subpath(name)}` } }, draw };
}
