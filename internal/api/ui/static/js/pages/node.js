// One node: who it is, what runs on it, and what has happened to it.

import { request } from '../api.js';
import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { hostPort, span } from '../format.js';
import { table } from '../list.js';
import { agent, currentRoute, href, navigate, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import {
  badge, blank, copyButton, facts, heading, instanceLink, link, metaPanel, mono, notice, panel, tags, tallyOf, worst,
} from '../widgets.js';
import { checksPanel } from './checks.js';
import { timeline } from './history.js';

const shownEvents = 12;

/** @param {string} name @returns {import('../sections.js').Page} */
export function nodePage(name) {
  return {
    title: name,
    queries: {
      detail: { path: `/v1/summary/node${subpath(name)}` },
      events: { path: `/v1/operator/history${subpath(name)}`, optional: true },
      outage: { path: `/v1/summary/outage${subpath(name)}`, optional: true, everyMs: 2000 },
    },
    draw: ({ detail, events, outage }) => (detail ? present(detail, events ?? [], outage) : gone(name, events ?? [])),
  };
}

/** Returns the checks that decide an instance's health. @param {object[]} checks @param {string} serviceID */
export const checksOf = (checks, serviceID) => checks.filter((check) => !check.ServiceID || check.ServiceID === serviceID);

function present({ Node: node, Services: services, Checks: checks }, history, outage) {
  const events = history.filter((event) => event.NodeID === node.ID); // others may have had the name
  const formerNames = new Set(events.map((event) => event.FormerName).filter((name) => name && name !== node.Node));
  const status = worst(tallyOf(checks));
  const failed = checks.some((check) => check.CheckID === 'serfHealth' && check.Status === 'critical');
  const otherAddresses = Object.entries(node.TaggedAddresses ?? {}).filter(([, address]) => address !== node.Address);
  return [
    heading({ title: node.Node, crumbs: [link('nodes', '', 'Nodes')], badges: badge(failed ? 'failed' : status, status) }),
    failed && outage && failure(node.Node, outage),
    h('section.panel', null, facts([
      ['Address', mono(node.Address)],
      ['Node ID', node.ID && [mono(node.ID), copyButton(node.ID, 'node ID')]],
      ['Former names', [...formerNames].join(', ')],
      ...otherAddresses.map(([tag, address]) => [`Address (${tag})`, mono(address)]),
    ])),
    panel('Services', services.length ? servicesTable(node, services, checks) : h('p.nothing', null, 'None is registered on this node.')),
    checksPanel(checks),
    metaPanel('Meta', node.Meta),
    events.length > 0 && panel('History', timeline(events.slice(-shownEvents))),
  ];
}

function servicesTable(node, services, checks) {
  return table({
    items: services,
    key: (s) => s.ID,
    status: (s) => worst(tallyOf(checksOf(checks, s.ID))),
    columns: {
      Instance: (s) => instanceLink(s.Service, node.Node, s.ID),
      Service: (s) => link('services', s.Service),
      Address: (s) => mono(hostPort(s.Address || node.Address, s.Port)),
      Tags: (s) => tags(s.Tags),
    },
  });
}

function failure(name, { FailedFor, ReapedIn }) {
  // Only a member of the node's own gossip pool can prune it.
  const local = currentRoute().datacenter === agent.datacenter;
  return notice('critical', `Failed for ${span(FailedFor)}`,
    `Unless it comes back, it is reaped in ${span(ReapedIn)}, with its services and checks.`,
    local && dangerButton({
      label: 'Prune now',
      question: `Prune ${name}?`,
      consequence: 'It goes from the member list and the catalog. If its agent starts again, it rejoins by itself.',
      run: () => prune(name),
    }));
}

async function prune(name) {
  const { data } = await request('PUT', `/v1/agent/force-leave${subpath(name)}`, { params: { prune: '' } });
  if (data.Outcome === 'alive') throw new Error(`${name} answers again, so it was left alone.`);
  navigate(href('nodes'));
  return `Pruned ${name}.`;
}

function gone(name, events) {
  const last = events.at(-1);
  const renamed = last && last.Node.toLowerCase() !== name.toLowerCase();
  return [
    heading({ title: name, crumbs: [link('nodes', '', 'Nodes')] }),
    h('section.panel', null, renamed
      ? blank('nodes', 'This node was renamed', ['It is now ', link('nodes', last.Node), '.'])
      : blank('nodes', 'No node has this name', emptyBecause('It may have left, or been reaped.'))),
    last && panel('History', timeline(events.slice(-shownEvents))),
  ];
}
