// The picture of who calls a service, and whom it calls.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { icon } from '../icons.js';
import { matching, searchBox } from '../list.js';
import { edgePanel, isSelected } from '../mesh/edge_panel.js';
import { callerName, edgeParams, notesOf, outcomeOf } from '../mesh/edges.js';
import { href, param, setParams, subpath } from '../route.js';
import { none } from '../states.js';
import { badge } from '../widgets.js';

/** @typedef {import('../mesh/edges.js').Edge} Edge */
/** @typedef {'Callers' | 'Callees'} Side */

const rowHeight = 60; // in pixels, as --row in mesh.css
const tones = ['critical', 'warning', 'unknown', 'accent', 'passing'];
const firstRows = 10;
const moreRows = 100;
const lowestHub = 3; // the service is drawn no lower than this many rows, so that it is in view

/** @param {string} service @returns {import('../live.js').Query} */
export const topologyQuery = (service) => ({ path: `/v1/summary/topology${subpath(service)}` });

/** @param {string} service */
export function topologyTab(service) {
  const selection = edgePanel(service);
  const draw = (data, results) => {
    const { Callers, Callees } = data.topology;
    const [callers, callees] = ['Callers', 'Callees'].map((side) => sideOf(data.topology, side, service));
    const hubRow = Math.min(Math.max(callers.shown.length, callees.shown.length, 1) / 2, lowestHub);
    const picture = h('div.topology', null,
      column(callers, hubRow, service, results.topology),
      wires(callers, hubRow),
      h('div.hub', null, h('div', { title: service }, icon('services'), h('strong', null, service))),
      wires(callees, hubRow),
      column(callees, hubRow, service, results.topology));
    picture.style.setProperty('--hub-row', hubRow);
    return [
      selection?.draw(data, results),
      Callers.length + Callees.length > 0 && h('div.toolbar', null, searchBox('callers and upstreams'), tally([...Callers, ...Callees])),
      h('section.panel', { key: 'picture' }, picture,
        h('footer', null, h('span.muted', null,
          'Choose an edge to follow its path. These are the calls that the mesh is set up for, not measured traffic. Callers in other datacenters are not shown.'))),
    ];
  };
  return { queries: { topology: topologyQuery(service), ...selection?.queries }, draw };
}

/** @param {Side} side */
function sideOf(topology, side, service) {
  const nameOf = (edge) => (side === 'Callers' ? callerName(edge) : edge.Destination);
  const found = matching(topology[side], (edge) => [nameOf(edge), outcomeOf(edge).label, notesOf(edge, side, service)]);
  const limit = Number(param(side.toLowerCase())) || firstRows;
  return { side, nameOf, found, shown: found.slice(0, limit), total: topology[side].length, omitted: topology[`Omitted${side}`] };
}

/** Returns how many rows lie above a side's first, which centres a short side on the service. */
const rowsAbove = ({ shown }, hubRow) => Math.max(0, hubRow - Math.max(shown.length, 1) / 2);

function column(edges, hubRow, service, result) {
  const { side, nameOf, found, shown, total, omitted } = edges;
  const rest = found.length - shown.length;
  const showMore = () => setParams({ [side.toLowerCase()]: shown.length + moreRows });
  const cards = h('ul', null,
    shown.map((edge) => card(edge, side, nameOf(edge), service)),
    shown.length === 0 && h('li.vacant', null, total > 0 ? h('span.muted', null, 'No match') : none(result)));
  cards.style.setProperty('--rows-above', rowsAbove(edges, hubRow));
  return h('div.side', { class: side.toLowerCase(), key: side },
    h('h2', null, side === 'Callers' ? 'Called by' : 'Calls', total > 0 && h('span.muted', null, ` ${number(total + omitted)}`)),
    cards,
    rest > 0 && h('button', { type: 'button', onclick: showMore }, `Show ${number(Math.min(rest, moreRows))} more`),
    omitted > 0 && h('p.muted', null, `${count(omitted, 'edge')} past the limit, none worse than these, cannot be shown or searched.`));
}

/** @param {Edge} edge @param {Side} side */
function card(edge, side, name, service) {
  const { label, tone, icon: picture } = outcomeOf(edge);
  const params = edgeParams(edge);
  const notes = notesOf(edge, side, service).join(' · ');
  const isLocal = side === 'Callers' ? !edge.SourcePeer : !edge.DestinationPeer && edge.By !== 'query';
  const ownPage = isLocal && href('services', name, { tab: 'topology' }, side === 'Callees' ? edge.Datacenter : undefined);
  return h('li.edge', { class: tone, key: JSON.stringify(params) },
    h('a', { href: href('services', service, { tab: 'topology', ...params }), title: edge.Reason, 'aria-current': isSelected(edge) && 'true' },
      icon(picture), h('strong', null, name), h('span', null, h('span.figure', null, label), notes && ` · ${notes}`)),
    ownPage && h('a.onward', { href: ownPage, title: `Go to ${name}`, 'aria-label': `Go to ${name}` }, icon('onward')));
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Draws a curve from each card to the service. Rows have one height, so nothing is measured. */
function wires(edges, hubRow) {
  const top = rowsAbove(edges, hubRow);
  const height = Math.max(top + edges.shown.length, hubRow + 1) * rowHeight;
  const wire = (edge, row) => {
    const ends = [(top + row + 0.5) * rowHeight, hubRow * rowHeight];
    const [from, to] = edges.side === 'Callers' ? ends : ends.toReversed();
    return svg('path', { class: `wire ${outcomeOf(edge).tone} ${edge.Outcome}`, d: `M0 ${from}C60 ${from} 40 ${to} 100 ${to}` });
  };
  // The worst are drawn last, so that they lie on top.
  return svg('svg', { class: 'wires', height, viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': true },
    ...edges.shown.map(wire).toReversed());
}

/** Counts the edges by outcome. @param {Edge[]} edges */
function tally(edges) {
  const byTone = (a, b) => tones.indexOf(a.tone) - tones.indexOf(b.tone);
  const groups = Map.groupBy(edges.map(outcomeOf).sort(byTone), ({ label }) => label);
  return h('div.tally', null, [...groups].map(([label, all]) => badge(`${label}: ${number(all.length)}`, all[0].tone)));
}
