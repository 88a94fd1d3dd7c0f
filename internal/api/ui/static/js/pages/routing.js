// The picture of a service's discovery chain: its routes, splits and failover.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { matching, searchBox } from '../list.js';
import { entryHref, mayChange } from '../mesh/entries.js';
import { describeMatch } from '../mesh/permissions.js';
import { href, subpath } from '../route.js';
import { badge } from '../widgets.js';
import { topologyQuery } from './topology.js';

const kinds = { Router: 'service-router', Splitter: 'service-splitter', Resolver: 'service-resolver' };
const searchedRoutes = 8; // more than this many get a search box

/** @param {string} service */
export function routingTab(service) {
  const draw = ({ chain: { Chain: chain }, topology, entries }, results) => {
    // A health that is no longer current is shown as unknown.
    const healths = (!results.topology.failure && topology?.Targets) || {};
    const start = chain.Nodes[chain.StartNode];
    return [
      start.Routes?.length > searchedRoutes && h('div.toolbar', null, searchBox('routes')),
      h('section.panel', { key: 'picture' },
        h('header', null, h('h2', null, 'Where traffic goes'), Object.entries(kinds).map(([label, kind]) => entryButton(label, kind, service, entries))),
        h('div.chain', null, branch(h('div.stop.start', null, h('strong', null, service), badge(chain.Protocol)),
          new Tree(chain, healths).after(chain.StartNode))),
        chain.Default && h('footer', null, h('span.muted', null, 'No router, splitter or resolver applies, so all traffic goes to its own instances.'))),
    ];
  };
  const queries = {
    chain: { path: `/v1/discovery-chain${subpath(service)}` },
    topology: { ...topologyQuery(service), optional: true },
    entries: { path: '/v1/summary/entries', optional: true },
  };
  return { queries, draw };
}

function entryButton(label, kind, service, entries) {
  if (!entries) return null;
  const exists = entries.some((entry) => entry.Kind === kind && entry.Name.toLowerCase() === service.toLowerCase());
  return (exists || mayChange(kind, service)) && h('a.button', { href: entryHref(kind, service) }, exists ? label : `Add a ${label.toLowerCase()}`);
}

/** Returns a stop, and the branches that leave it. */
const branch = (stop, next = []) => [stop, next.length > 0 && h('ul', null, next.map((each) => h('li', null, each)))];

/** Draws a chain as a tree. A splitter that several routes share is drawn once, so the tree is no larger than the chain. */
class Tree {
  #drawn = new Set();

  constructor(chain, healths) {
    this.chain = chain;
    this.healths = healths;
  }

  /** Returns the branches of the node with a key. @param {string} key */
  after(key) {
    const node = this.chain.Nodes[key];
    if (node.Routes) return this.#routes(node.Routes);
    if (node.Resolver) return [this.#resolver(node.Resolver)];
    if (this.#drawn.has(key)) return [h('div.stop', null, h('span.muted', null, `The split of ${node.Name.split('.')[0]}, as above`))];
    this.#drawn.add(key);
    return node.Splits.map(({ Weight, NextNode }) => branch(h('div.stop.share', null, h('strong', null, `${number(Weight)}%`)), this.after(NextNode)));
  }

  #routes(routes) {
    const last = routes.length - 1;
    const described = routes.map(({ Definition, NextNode }, at) => ({
      title: at === last ? 'Default route' : `Route ${at + 1}`,
      match: at === last ? 'all other requests' : describeMatch(Definition.Match?.HTTP),
      destination: Definition.Destination ?? {},
      NextNode,
    }));
    return matching(described, (route) => [route.title, route.match, route.destination.Service]).map(({ title, match, destination, NextNode }) => {
      const { PrefixRewrite, RequestTimeout, NumRetries } = destination;
      const changes = [PrefixRewrite && `rewritten to ${PrefixRewrite}`, RequestTimeout && `timeout ${RequestTimeout}`, NumRetries && count(NumRetries, 'retry', 'retries')];
      const stop = h('div.stop.route', null, h('span.muted', null, title), h('strong', null, match), h('span.muted', null, changes.filter(Boolean).join(', ')));
      return branch(stop, this.after(NextNode));
    });
  }

  #resolver({ Target, Failover }) {
    const ids = [Target, ...Failover?.Targets ?? []];
    // Traffic stops at the first target that has an instance. Past one that is not known, nobody can say.
    const serving = ids.find((id) => this.healths[id]?.Healthy !== 0 || this.healths[id].Partial);
    const stops = ids.map((id, at) => this.#target(id, at > 0 && `Failover ${at}`, at > 0 && id === serving && this.healths[id]?.Healthy > 0));
    return branch(stops[0], stops.slice(1));
  }

  #target(id, title, inUse) {
    const { Service, ServiceSubset, Datacenter, Peer, Subset } = this.chain.Targets[id];
    const [tone, health] = describeHealth(this.healths[id], Peer);
    const place = Peer ? `peer ${Peer}` : Datacenter !== this.chain.Datacenter && Datacenter;
    return h('div.stop.target', { class: tone },
      title && h('span.muted', null, title, inUse && [' ', badge('in use', 'warning')]),
      h('div', null, h('a', { href: Peer ? href('peers', Peer) : href('services', Service, {}, Datacenter) }, Service),
        [ServiceSubset, place].filter(Boolean).map((text) => [' ', badge(text)])),
      Subset.Filter && h('code.muted', null, Subset.Filter),
      h('span.figure', null, health));
  }
}

/** @param {{Healthy: number, Total: number, Partial?: boolean}} [health] @param {string} [peer] @returns {[string, string]} a tone and a text */
function describeHealth(health, peer) {
  if (!health) return ['unknown', 'Health not known here'];
  const { Healthy, Total, Partial } = health;
  if (Partial) return [Healthy > 0 ? 'passing' : 'unknown', `${number(Healthy)} healthy that you may see`];
  if (Total === 0) return ['critical', peer ? 'Not exported to this cluster' : 'No instance in the mesh'];
  if (Healthy === 0) return ['critical', 'No healthy instance'];
  return [Healthy < Total ? 'warning' : 'passing', peer ? 'Healthy' : `${number(Healthy)} of ${number(Total)} healthy`];
}
