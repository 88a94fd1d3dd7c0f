// The edges of a service's topology, in words.

import { sourceName } from './intention_editor.js';

/**
 * @typedef {object} Edge as /v1/summary/topology gives it
 * @property {string} Source
 * @property {string} [SourcePeer]
 * @property {string} By
 * @property {string} Upstream
 * @property {string} [UpstreamPeer]
 * @property {string} Destination
 * @property {string} [DestinationPeer]
 * @property {string} [Datacenter]
 * @property {string} [FailoverTo]
 * @property {string} [Decider]
 * @property {keyof outcomes} Outcome
 * @property {string} Reason
 */

const outcomes = {
  denied: { label: 'Denied', tone: 'critical', icon: 'unplugged' },
  'no-instance': { label: 'No healthy instance', tone: 'critical', icon: 'critical' },
  broken: { label: 'Cannot connect', tone: 'critical', icon: 'critical' },
  unknown: { label: 'Not known here', tone: 'unknown', icon: 'info' },
  'per-request': { label: 'Some requests', tone: 'accent', icon: 'shield' },
  allowed: { label: 'Allowed', tone: 'passing', icon: 'passing' },
};

const ways = {
  query: 'prepared query',
  transparent: 'transparent proxy',
  native: 'mesh-native',
  'ingress-gateway': 'ingress gateway',
  'api-gateway': 'API gateway',
  'terminating-gateway': 'terminating gateway',
};

/** @param {Edge} edge @returns {{label: string, tone: string, icon: string}} */
export function outcomeOf({ Outcome, FailoverTo }) {
  const outcome = outcomes[Outcome];
  return FailoverTo && outcome.tone !== 'critical' ? { label: 'Failing over', tone: 'warning', icon: 'warning' } : outcome;
}

/** @param {Edge} edge */
export const callerName = ({ Source }) => (Source === '*' ? 'Any other service' : Source);

/** Lists what sets an edge apart from a plain upstream. @param {Edge} edge @param {'Callers' | 'Callees'} side */
export function notesOf(edge, side, service) {
  const peer = side === 'Callers' ? edge.SourcePeer : edge.DestinationPeer;
  const elsewhere = side === 'Callers' && edge.Destination.toLowerCase() !== service.toLowerCase();
  return [
    peer && `peer ${peer}`,
    edge.Datacenter && `in ${edge.Datacenter}`,
    edge.FailoverTo && `to ${edge.FailoverTo}`,
    elsewhere ? `for ${edge.Destination}` : edge.Upstream.toLowerCase() !== edge.Destination.toLowerCase() && `through ${edge.Upstream}`,
    ways[edge.By],
  ].filter(Boolean);
}

/** Returns the parameters of the address that selects an edge. @param {Edge} edge */
export function edgeParams(edge) {
  const params = {
    source: sourceName(edge.Source, edge.SourcePeer),
    upstream: sourceName(edge.Upstream, edge.UpstreamPeer),
    to: sourceName(edge.Destination, edge.DestinationPeer),
    in: edge.Datacenter,
    decider: edge.Decider,
    // `connect explain` follows one named service through the mesh.
    explain: edge.Source !== '*' && edge.By !== 'query' && edge.By !== 'terminating-gateway' && 'yes',
  };
  return Object.fromEntries(Object.entries(params).filter(([, value]) => value));
}
