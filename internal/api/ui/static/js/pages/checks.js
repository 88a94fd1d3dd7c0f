// Health checks with their output, for the pages of a node and of an instance.

import { h } from '../dom.js';
import { badge, mark, panel } from '../widgets.js';

const order = ['critical', 'warning', 'passing'];

/** @param {object[]} checks as the API gives them */
export function checksPanel(checks) {
  const sorted = checks.toSorted((a, b) => order.indexOf(a.Status) - order.indexOf(b.Status));
  return panel('Health checks', checks.length ? h('ul.checks', null, sorted.map(check)) : h('p.nothing', null, 'Nothing checks this.'));
}

function check({ CheckID, Name, Status, Type, Interval, ServiceID, Notes, Output }) {
  return h('li', { key: CheckID },
    h('div.subject', null, mark(Status), h('strong', null, Name || CheckID),
      Type && badge(Interval ? `${Type}, every ${Interval}` : Type),
      h('span.muted.scope', null, ServiceID || 'whole node')),
    Notes && h('p.muted', null, Notes),
    Output && h('pre', { tabindex: 0 }, Output));
}
