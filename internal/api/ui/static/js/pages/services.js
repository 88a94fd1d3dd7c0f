// The list of services.

import { count, number } from '../format.js';
import { list } from '../list.js';
import { emptyBecause } from '../states.js';
import { badge, blank, command, heading, healthBar, link, tags, worst } from '../widgets.js';

const size = ({ Instances: tally }) => tally.Passing + tally.Warning + tally.Critical;

/** @returns {import('../sections.js').Page} */
export function servicesPage() {
  const draw = ({ services }, results) => [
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
        Health: (s) => healthBar(s.Instances),
        Instances: (s) => number(size(s)),
        Tags: (s) => tags(s.Tags),
      },
      empty: blank('services', 'No services', emptyBecause('Register one with any agent, and it shows here at once.', results.services),
        command('muster services register -name=web -port=8080')),
    }),
  ];
  return { title: 'Services', queries: { services: { path: '/v1/summary/services' } }, draw };
}
