// One instance of a service, with the output of its checks.

import { h } from '../dom.js';
import { hostPort } from '../format.js';
import { href, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { badge, blank, facts, heading, link, metaPanel, mono, nodeLink, tags, tallyOf, worst } from '../widgets.js';
import { checksOf, checksPanel } from './checks.js';
import { drainButton, drainNotices, drainsQuery } from './drain.js';
import { healthHistory, healthHistoryQuery } from './health-history.js';
import { betterReference } from './node.js';

/** @param {string} name @param {string} node its ID or name @param {string} id @returns {import('../sections.js').Page} */
export function instancePage(name, node, id) {
  const draw = (data, results) => {
    const service = data.detail?.Services.find((s) => s.ID === id);
    const history = healthHistory(results.periods, { keep: (period) => !period.ServiceID || period.ServiceID === id });
    if (service) return [instance(service, data, results), history, metaPanel('Meta', service.Meta)];
    const absence = data.detail ? ['It is not registered on ', nodeLink(data.detail.Node.Node, data.detail.Node.ID), ' now.'] : 'Its node has gone.';
    return [
      heading({ title: id, crumbs: [link('services', '', 'Services'), link('services', name)] }),
      h('section.panel', null, blank('services', 'No such instance', emptyBecause(absence, results.detail))),
      history,
    ];
  };
  const movedTo = ({ detail }) => betterReference(node, detail) && href('services', name, { node: detail.Node.ID, id });
  return {
    title: ({ detail }) => (detail ? `${id} on ${detail.Node.Node}` : id),
    queries: { detail: { path: `/v1/summary/node${subpath(node)}` }, periods: healthHistoryQuery({ node }), drains: drainsQuery },
    movedTo,
    draw,
  };
}

function instance(service, { detail, periods, drains }, results) {
  const { Node: node } = detail;
  const checks = checksOf(detail.Checks, service.ID);
  const status = worst(tallyOf(checks));
  const target = { Node: node.Node, NodeID: node.ID, ServiceID: service.ID, ServiceName: service.Service };
  const { Passing: weight, Warning: warningWeight } = service.Weights;
  return [
    heading({
      title: service.ID,
      crumbs: [link('services', '', 'Services'), link('services', service.Service)],
      badges: badge(status, status),
      actions: drainButton(target, checks),
    }),
    drainNotices(target, drains),
    h('section.panel', null, facts([
      ['Node', nodeLink(node.Node, node.ID)],
      ['Address', mono(service.SocketPath ?? hostPort(service.Address || node.Address, service.Port))],
      ['Ports', service.Ports?.map((port) => `${port.Name} ${port.Port}`).join(', ')],
      ['DNS weight', weight === warningWeight ? String(weight) : `${weight}, or ${warningWeight} with a warning`],
      ['Tags', service.Tags.length > 0 && tags(service.Tags, Infinity)],
    ])),
    checksPanel(checks, results.detail, periods),
  ];
}
