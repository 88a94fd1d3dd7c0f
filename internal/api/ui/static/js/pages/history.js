// What the cluster did to its nodes, and why.

import { h } from '../dom.js';
import { list } from '../list.js';
import { badge, blank, heading, link, time } from '../widgets.js';

const tones = {
  joined: 'passing', returned: 'passing', promoted: 'accent', renamed: 'accent', moved: 'accent',
  failed: 'critical', recovered: 'warning', replaced: 'warning', demoted: 'warning',
};

const kind = (event) => badge(event.Kind, tones[event.Kind]);
const keyOf = (event) => `${event.Time} ${event.NodeID} ${event.Kind}`;
const reason = (event) => event.Reason || (event.FormerName && `from ${event.FormerName}`);

/** Shows events, newest first. @param {object[]} events oldest first */
export function timeline(events) {
  return h('ol.timeline', null, events.toReversed().map((event) => h('li', { key: keyOf(event) },
    time(event.Time), h('span', null, kind(event)), link('nodes', event.Node), h('span.muted', null, reason(event)))));
}

/** @returns {import('../sections.js').Page} */
export function historyPage() {
  const draw = ({ events }) => [
    heading({ title: 'History' }),
    list({
      noun: 'events',
      items: events.toReversed(),
      key: keyOf,
      words: (e) => [e.Node, e.FormerName, e.NodeID, e.Kind, e.Reason],
      columns: { Node: (e) => link('nodes', e.Node), Event: kind, Why: reason, Time: (e) => time(e.Time) },
      empty: blank('history', 'Nothing has happened yet', 'Nodes that join, fail, change names or go are listed here.'),
    }),
  ];
  return { title: 'History', queries: { events: { path: '/v1/operator/history' } }, draw };
}
