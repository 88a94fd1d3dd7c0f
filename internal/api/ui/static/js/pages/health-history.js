// The timeline of health of a service, a node or an instance.

import { h } from '../dom.js';
import { count, moment, span } from '../format.js';
import { list } from '../list.js';
import { mayAll } from '../rights.js';
import { none } from '../states.js';
import { badge, elapsed, instanceLink, nodeLink, panel, time } from '../widgets.js';

const limit = 300;
const mostLanes = 8;

/** @param {{service: string} | {node: string}} subject @returns {import('../live.js').Query} */
export const healthHistoryQuery = (subject) => ({ path: '/v1/history/health', params: { ...subject, limit, stale: '' }, everyMs: 3000, optional: true });

const laneOf = (period) => `${period.NodeID ?? period.Node}\n${period.CheckID}`;
const toneOf = (period) => (period.Flaps ? 'warning' : period.Status);
const stateOf = (period) => (period.Flaps ? `flapping, ${count(period.Flaps, 'change')}` : period.Status);
const nameOf = (period) => period.Name || period.CheckID;

/**
 * @param {import('../live.js').Result} result of healthHistoryQuery
 * @param {{showNodes?: boolean, keep?: (period: object) => boolean}} [options]
 */
export function healthHistory(result, { showNodes = false, keep = () => true } = {}) {
  const title = 'Health over time';
  if (!result.data) return panel(title, h('p.nothing', null, result.failure ? `Unknown: ${result.failure.message}` : 'Loading…'));
  const periods = result.data.filter(keep);
  const filtered = !mayAll('node', '', 'read') || !mayAll('service', '', 'read'); // this reply does not say
  return list({
    title,
    noun: 'changes',
    param: 'changes',
    pageSize: 20,
    items: periods,
    words: (p) => [p.Node, p.ServiceID, p.CheckID, p.Name, stateOf(p), p.Output],
    rows: (items) => [
      chart(periods, showNodes),
      h('ol.changes', null, items.map((period) => change(period, showNodes))),
      result.data.length === limit && h('p.nothing', null, `These are from the latest ${limit} changes. For more, run `, h('code', null, 'muster health history'), '.'),
    ],
    empty: h('p.nothing', null, none({ ...result, filtered }, 'No recorded change')),
  });
}

// One lane for each check, with those that fail now on top.
function chart(periods, showNodes) {
  const now = Date.now();
  const start = Math.min(now - 1000, ...periods.map((period) => Date.parse(period.From)));
  const failing = (lane) => !lane[0].Until && toneOf(lane[0]) !== 'passing';
  const lanes = [...Map.groupBy(periods, laneOf).values()].sort((a, b) => failing(b) - failing(a));
  const stretch = (period) => {
    const element = h('span', { class: toneOf(period), key: period.Index, title: `${stateOf(period)} from ${moment(period.From)}` });
    const percent = (at) => `${Math.max(0, (100 * at) / (now - start))}%`;
    element.style.left = `min(${percent(Date.parse(period.From) - start)}, 100% - 3px)`;
    element.style.right = percent(period.Until ? now - Date.parse(period.Until) : 0);
    return element;
  };
  const label = (period) => [nameOf(period), period.ServiceID, showNodes && period.Node].filter(Boolean).join(' · ');
  return h('div.lanes', { role: 'img', 'aria-label': 'The changes below, along a line of time' },
    lanes.slice(0, mostLanes).map((lane) => [h('span.name', null, label(lane[0])), h('div.lane', null, lane.toReversed().map(stretch))]),
    h('span.muted', null, lanes.length > mostLanes && `and ${count(lanes.length - mostLanes, 'other check')}`),
    h('div.axis', null, h('span', null, moment(start)), h('span', null, 'now')));
}

function change(period, showNodes) {
  const { Node, NodeID, ServiceID, ServiceName, From, Until, Output } = period;
  const lasted = Until ? span(Math.max(0, Date.parse(Until) - Date.parse(From)) * 1e6) : [elapsed(From), ' so far'];
  return h('li', { key: `${period.Index} ${laneOf(period)}` },
    h('div.what', null, time(From), badge(stateOf(period), toneOf(period)), h('strong', null, nameOf(period)),
      ServiceID && instanceLink(ServiceName, NodeID || Node, ServiceID),
      showNodes && h('span', null, 'on ', nodeLink(Node, NodeID)),
      h('span.muted.lasted', null, lasted)),
    Output && h('pre', { tabindex: 0 }, Output));
}
