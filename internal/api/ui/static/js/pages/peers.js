// Peered clusters, and the services that this one exports to them.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { list } from '../list.js';
import { entryHref, mayChange } from '../mesh/entries.js';
import { may } from '../rights.js';
import { href, param } from '../route.js';
import { emptyBecause, none } from '../states.js';
import { badge, blank, command, facts, heading, healthBar, link, metaPanel, mono, notice, panel, tabBar, tags, tallyOf, time, worst } from '../widgets.js';

const heartbeatEveryMs = 2000; // the stream's times end no blocking query

/** @returns {import('../widgets.js').Status} */
const statusOf = ({ State }) => ({ ACTIVE: 'passing', FAILING: 'critical', TERMINATED: 'critical' }[State] ?? 'warning');
const stateBadge = (peering) => badge(peering.State.toLowerCase(), statusOf(peering));
const namesOf = (peering, direction) => peering.StreamStatus[`${direction}Services`] ?? [];

/** @param {string} path a peer's name, and in Consul's links one of its tabs @returns {import('../sections.js').Page} */
export function openPeers(path) {
  const [name, consulTab] = path.split('/');
  if (name) return peerPage(name, param('tab') === 'exported' || consulTab === 'exported-services');
  return param('tab') === 'exported' ? exportsPage() : peersPage();
}

function peersTabs(exported) {
  return tabBar([
    may('peering', '', 'read') && { label: 'Peers', href: href('peers'), current: !exported },
    may('mesh', '', 'read') && { label: 'Exported services', href: href('peers', '', { tab: 'exported' }), current: exported },
  ].filter(Boolean));
}

function peersPage() {
  const draw = ({ peerings }, results) => [
    heading({ title: 'Peers', badges: badge(count(peerings.length, 'peer')) }),
    peersTabs(false),
    list({
      noun: 'peers',
      items: peerings,
      key: (p) => p.Name,
      words: (p) => [p.Name, p.State, p.Failure, p.Remote.Datacenter],
      status: statusOf,
      columns: {
        Peer: (p) => link('peers', p.Name),
        State: (p) => [stateBadge(p), p.Failure && h('p.figure.critical', null, p.Failure)],
        Datacenter: (p) => p.Remote.Datacenter || h('span.muted', null, 'Not known yet'),
        Imported: (p) => number(namesOf(p, 'Imported').length),
        Exported: (p) => number(namesOf(p, 'Exported').length),
      },
      empty: blank('peers', 'No peers', emptyBecause('Peering lets two clusters share chosen services. Make a token here, and establish it in the other.', results.peerings),
        command('muster peering generate-token -name west')),
    }),
  ];
  return { title: 'Peers', queries: { peerings: { path: '/v1/peerings' } }, draw };
}

function exportsPage() {
  const draw = ({ exports }, results) => [
    heading({
      title: 'Peers',
      badges: badge(count(exports.length, 'exported service')),
      actions: mayChange('exported-services', 'default') && h('a.button.primary', { href: entryHref('exported-services', 'default') }, 'Edit exports'),
    }),
    peersTabs(true),
    list({
      noun: 'exported services',
      items: exports,
      key: (e) => e.Service,
      words: (e) => [e.Service, e.Consumers.Peers],
      columns: { Service: (e) => link('services', e.Service), 'Exported to': (e) => tags(e.Consumers.Peers, 20) },
      empty: blank('peers', 'No exported services', emptyBecause('A peer sees only what is exported to it.', results.exports),
        command('muster services export -name web -consumer-peers west')),
    }),
  ];
  return { title: 'Exported services', queries: { exports: { path: '/v1/exported-services', parse: (text) => JSON.parse(text) ?? [] } }, draw };
}

function peerPage(name, exported) {
  const draw = ({ peering }, results) => {
    if (!peering) return blank('peers', 'There is no such peer', 'It may have been deleted.', h('a.button', { href: href('peers') }, 'Show all'));
    const tab = (direction, current) => ({
      label: `${direction} (${number(namesOf(peering, direction).length)})`, href: href('peers', name, { tab: direction.toLowerCase() }), current,
    });
    return [
      heading({ title: peering.Name, crumbs: [link('peers', '', 'Peers')], badges: stateBadge(peering) }),
      peering.State === 'FAILING' && notice('critical', 'The stream to this peer is down', [peering.Failure, ' What is imported is as the peer last sent it.']),
      peering.State === 'TERMINATED' && notice('critical', 'The peer has deleted this peering', 'Delete it here too, or establish it anew.'),
      streamPanel(peering),
      metaPanel('Meta', peering.Meta),
      tabBar([tab('Imported', !exported), tab('Exported', exported)]),
      exported ? exportedList(peering, results.peering) : importedList(peering, results),
    ];
  };
  const queries = {
    peering: { path: `/v1/peering/${encodeURIComponent(name)}`, params: { stale: '' }, everyMs: heartbeatEveryMs },
    checks: { path: '/v1/health/state/any', params: { peer: name }, optional: true },
  };
  return { title: name, queries, draw };
}

function streamPanel({ Remote, PeerServerAddresses, StreamStatus, State }) {
  const when = (value) => (value ? time(value) : h('span.muted', null, 'Unknown'));
  return panel('Stream', facts([
    ['Their datacenter', Remote.Datacenter],
    ['Dialled by', PeerServerAddresses ? 'This cluster' : 'The peer'],
    ['Their servers', PeerServerAddresses && mono(PeerServerAddresses.join(', '))],
    ['Last heartbeat', State !== 'PENDING' && when(StreamStatus.LastHeartbeat)],
    ['Last received', StreamStatus.LastReceive && time(StreamStatus.LastReceive)],
    ['Last sent', StreamStatus.LastSend && time(StreamStatus.LastSend)],
  ]));
}

function importedList(peering, results) {
  // An imported instance has one check, with its worst status.
  const checks = Map.groupBy((!results.checks.failure && results.checks.data) || [], (check) => check.ServiceName.toLowerCase());
  const tally = (name) => checks.has(name.toLowerCase()) && tallyOf(checks.get(name.toLowerCase()));
  return list({
    noun: 'imported services',
    items: namesOf(peering, 'Imported'),
    key: (name) => name,
    words: (name) => [name],
    status: (name) => (tally(name) ? worst(tally(name)) : 'warning'),
    columns: { Service: (name) => name, Health: (name) => (tally(name) ? healthBar(tally(name)) : none(results.checks, 'No instances')) },
    empty: blank('peers', 'No imported services', emptyBecause('The peer exports nothing to this cluster.', results.peering)),
  });
}

function exportedList(peering, result) {
  return list({
    noun: 'exported services',
    items: namesOf(peering, 'Exported'),
    key: (name) => name,
    words: (name) => [name],
    columns: { Service: (name) => link('services', name) },
    empty: blank('peers', 'No exported services', emptyBecause('This cluster exports nothing to the peer.', result)),
  });
}
