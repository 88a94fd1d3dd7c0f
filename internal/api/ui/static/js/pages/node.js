// One node: who it is, what runs on it, and what has happened to it.

import { request } from '../api.js';
import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { hostPort, span } from '../format.js';
import { list } from '../list.js';
import { may } from '../rights.js';
import { agent, currentRoute, href, navigate, subpath } from '../route.js';
import { emptyBecause, gap, none } from '../states.js';
import {
  badge, blank, copyButton, facts, heading, instanceLink, link, metaPanel, mono, nodeLink, notice, panel, tags, tallyOf, worst,
} from '../widgets.js';
import { agentFailed, checksPanel } from './checks.js';
import { drainButton, drainNotices, drainsQuery } from './drain.js';
import { healthHistory, healthHistoryQuery } from './health-history.js';
import { timeline } from './history.js';
import { problems } from './service.js';

const shownEvents = 12;

/** Whether a page that was opened by a node's name can follow its ID instead. @param {string} given @param {object} [detail] */
export const betterReference = (given, detail) => Boolean(detail?.Node.ID) && detail.Node.ID.toLowerCase() !== given.toLowerCase();

/** @param {string} given its ID or name @returns {import('../sections.js').Page} */
export function nodePage(given) {
  return {
    title: ({ detail, events }) => detail?.Node.Node ?? lastName(given, events),
    queries: {
      detail: { path: `/v1/summary/node${subpath(given)}` },
      events: { path: `/v1/operator/history${subpath(given)}`, optional: true },
      outage: { path: `/v1/summary/outage${subpath(given)}`, optional: true, everyMs: 2000 },
      periods: healthHistoryQuery({ node: given }),
      drains: drainsQuery,
    },
    movedTo: ({ detail }) => betterReference(given, detail) && href('nodes', detail.Node.ID),
    draw: (data, results) => (data.detail ? present(data, results) : gone(given, data.events ?? [], results)),
  };
}

const lastName = (given, events) => events?.findLast((event) => event.NodeID === given)?.Node ?? given;

function present({ detail, events: history, outage, periods, drains }, results) {
  const { Node: node, Services: services, Checks: checks } = detail;
  const events = (history ?? []).filter((event) => event.NodeID === node.ID); // others may have had the name
  const formerNames = new Set(events.map((event) => event.FormerName).filter((name) => name && name !== node.Node));
  const status = worst(tallyOf(checks));
  const failed = agentFailed(checks);
  const partly = status === 'passing' && gap(results.detail) === 'hidden';
  const otherAddresses = Object.entries(node.TaggedAddresses ?? {}).filter(([, address]) => address !== node.Address);
  const target = { Node: node.Node, NodeID: node.ID };
  return [
    heading({
      title: node.Node,
      crumbs: [link('nodes', '', 'Nodes')],
      badges: partly ? badge('passing, as far as you may see') : badge(failed ? 'failed' : status, status),
      actions: drainButton(target, checks),
    }),
    failed && outage && failure(node, outage),
    drainNotices(target, drains),
    h('section.panel', null, facts([
      ['Address', mono(node.Address)],
      ['Node ID', node.ID && [mono(node.ID), copyButton(node.ID, 'node ID')]],
      ['Former names', [...formerNames].join(', ')],
      ...otherAddresses.map(([tag, address]) => [`Address (${tag})`, mono(address)]),
    ])),
    servicesPanel(node, services, checks, results.detail),
    checksPanel(checks, results.detail, periods),
    healthHistory(results.periods),
    metaPanel('Meta', node.Meta),
    events.length > 0 && panel('History', timeline(events.slice(-shownEvents))),
  ];
}

function servicesPanel(node, services, checks, result) {
  const failing = Map.groupBy(checks.filter((check) => check.Status !== 'passing'), (check) => check.ServiceID);
  const items = services.map((service) => {
    const own = [...failing.get(service.ID) ?? [], ...failing.get('') ?? []];
    return { ...service, Status: worst(tallyOf(own)), Problems: own.map((check) => check.Name || check.CheckID) };
  });
  return list({
    title: 'Services',
    noun: 'services',
    pageSize: 20,
    items,
    key: (s) => s.ID,
    words: (s) => [s.ID, s.Service, hostPort(s.Address || node.Address, s.Port), s.Tags, s.Problems],
    status: (s) => s.Status,
    columns: {
      Instance: (s) => instanceLink(s.Service, node.ID || node.Node, s.ID),
      Checks: problems,
      Service: (s) => link('services', s.Service),
      Address: (s) => mono(hostPort(s.Address || node.Address, s.Port)),
      Tags: (s) => tags(s.Tags),
    },
    empty: h('p.nothing', null, none(result)),
  });
}

function failure(node, { FailedFor, ReapedIn, Cleanup }) {
  // Only a member of the node's own gossip pool can prune it.
  const local = currentRoute().datacenter === agent.datacenter;
  const fate = Cleanup
    ? 'Unless it comes back, autopilot removes it as soon as the cluster has enough servers without it, which may be within seconds.'
    : `Unless it comes back, it is reaped in ${span(ReapedIn)}, with its services and checks.`;
  return notice('critical', 'Its agent does not answer', `Failed for ${span(FailedFor)}. ${fate}`,
    local && may('operator', '', 'write') && dangerButton({
      label: 'Prune now',
      question: `Prune ${node.Node}?`,
      consequence: 'It goes from the member list and the catalog. If its agent starts again, it rejoins by itself.',
      run: () => prune(node),
    }));
}

async function prune({ Node: name, ID }) {
  const { data } = await request('PUT', `/v1/agent/force-leave${subpath(ID || name)}`, { params: { prune: '' } });
  if (data.Outcome === 'alive') throw new Error(`${name} answers again, so it was left alone.`);
  navigate(href('nodes'));
  return `Pruned ${name}.`;
}

function gone(given, events, results) {
  const last = events.at(-1);
  const name = lastName(given, events);
  const renamed = last && last.Node.toLowerCase() !== name.toLowerCase();
  return [
    heading({ title: name, crumbs: [link('nodes', '', 'Nodes')] }),
    h('section.panel', null, renamed
      ? blank('nodes', 'This node was renamed', ['Its latest name is ', nodeLink(last.Node, last.NodeID), '.'])
      : blank('nodes', last && !results.detail.filtered ? 'This node has gone' : 'No such node', emptyBecause('It may have left, or been reaped.', results.detail))),
    last && panel('History', timeline(events.slice(-shownEvents))),
    results.periods.data?.length > 0 && healthHistory(results.periods),
  ];
}
