// The doctor's findings, the servers and recent history.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { icon } from '../icons.js';
import { currentRoute, href } from '../route.js';
import { command, heading, link, panel, worst } from '../widgets.js';
import { timeline } from './history.js';
import { serversPanel } from './servers.js';

const recentEvents = 6;

/** @returns {import('../sections.js').Page} */
export function overviewPage() {
  return {
    title: 'Overview',
    queries: {
      report: { path: '/v1/operator/doctor', everyMs: 3000 },
      services: { path: '/v1/summary/services', optional: true },
      nodes: { path: '/v1/summary/nodes', optional: true },
      events: { path: '/v1/operator/history', optional: true },
    },
    draw: ({ report, services, nodes, events }) => [
      heading({ title: 'Overview' }),
      report.Findings.length ? report.Findings.map(finding) : allWell(report.Fleet?.length > 0),
      report.Fleet?.map(finding),
      (services || nodes) && h('div.tiles', null, services && serviceTiles(services), nodes && nodeTile(nodes)),
      serversPanel(report),
      events?.length > 0 && panel('Recent history', timeline(events.slice(-recentEvents)), link('history', '', 'All history')),
    ],
  };
}

function allWell(onlyServers) {
  const { datacenter } = currentRoute();
  const [summary, detail] = onlyServers
    ? [`The control plane of ${datacenter} is healthy`, 'What follows is about the rest of the fleet.']
    : [`${datacenter} is healthy`, 'The doctor finds nothing wrong with its agents.'];
  return h('div.notice.passing', { role: 'status' }, icon('passing'), h('div', null, h('strong', null, summary), h('p', null, detail)));
}

function finding({ Code, Severity, Summary, Detail, Nodes, Command }) {
  return h('div.notice', { class: Severity, key: `${Code} ${Nodes}` }, icon(Severity),
    h('div', null, h('strong', null, Summary), h('p', null, Detail), Command && command(Command)));
}

function serviceTiles(services) {
  const sum = (status) => services.reduce((total, service) => total + service.Instances[status], 0);
  const having = (status) => services.filter((service) => worst(service.Instances) === status).length;
  return [
    tile('services', 'Services', services.length, having('critical'), having('warning')),
    tile('services', 'Instances', sum('Passing') + sum('Warning') + sum('Critical'), sum('Critical'), sum('Warning')),
  ];
}

function nodeTile(nodes) {
  const having = (status) => nodes.filter((node) => worst(node.Checks) === status).length;
  return tile('nodes', 'Nodes', nodes.length, having('critical'), having('warning'));
}

function tile(section, label, total, critical, warning) {
  const figure = (n, status) => n > 0 && h('span.figure', { class: status }, count(n, status, status));
  return h('a.tile', { href: href(section), key: label },
    h('span.muted', null, label),
    h('strong', null, number(total)),
    h('span.figures', null, critical + warning ? [figure(critical, 'critical'), figure(warning, 'warning')] : h('span.muted', null, 'None failing')));
}
