// What the cluster did to its nodes, and why.

import { h } from '../dom.js';
import { list } from '../list.js';
import { emptyBecause } from '../states.js';
import { badge, blank, heading, nodeLink, time } from '../widgets.js';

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
    time(event.Time), h('span', null, kind(event)), nodeLink(event.Node, event.NodeID), h('span.muted', null, reason(event)))));
}

/** @returns {import('../sections.js').Page} */
export function historyPage() {
  const draw = ({ events }, results) => [
    heading({ title: 'History' }),
    list({
      noun: 'events',
      items: events.toReversed(),
      key: keyOf,
      words: (e) => [e.Node, e.FormerName, e.Kind, e.Reason],
      id: (e) => e.NodeID,
      columns: { Node: (e) => nodeLink(e.Node, e.NodeID), Event: kind, Why: reason, Time: (e) => time(e.Time) },
      empty: blank('history', 'No events', emptyBecause('Nodes that join, fail, change names or go are listed here.', results.events)),
    }),
  ];
  return { title: 'History', queries: { events: { path: '/v1/operator/history' } }, draw };
}
