// One instance of a service, with the output of its checks.

import { h } from '../dom.js';
import { hostPort } from '../format.js';
import { subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { badge, blank, facts, heading, link, metaPanel, mono, tags, tallyOf, worst } from '../widgets.js';
import { checksPanel } from './checks.js';
import { checksOf } from './node.js';

/** @param {string} name @param {string} nodeName @param {string} id @returns {import('../sections.js').Page} */
export function instancePage(name, nodeName, id) {
  const draw = ({ detail }) => {
    const service = detail?.Services.find((s) => s.ID === id);
    if (service) return instance(detail.Node, service, checksOf(detail.Checks, id));
    return [
      heading({ title: id, crumbs: [link('services', '', 'Services'), link('services', name)] }),
      h('section.panel', null, blank('services', 'No such instance', emptyBecause(`It is not registered on ${nodeName} now.`))),
    ];
  };
  return { title: `${id} on ${nodeName}`, queries: { detail: { path: `/v1/summary/node${subpath(nodeName)}` } }, draw };
}

function instance(node, service, checks) {
  const status = worst(tallyOf(checks));
  const { Passing: weight, Warning: warningWeight } = service.Weights;
  return [
    heading({
      title: service.ID,
      crumbs: [link('services', '', 'Services'), link('services', service.Service)],
      badges: badge(status, status),
    }),
    h('section.panel', null, facts([
      ['Node', link('nodes', node.Node)],
      ['Address', mono(service.SocketPath ?? hostPort(service.Address || node.Address, service.Port))],
      ['Ports', service.Ports?.map((port) => `${port.Name} ${port.Port}`).join(', ')],
      ['DNS weight', weight === warningWeight ? String(weight) : `${weight}, or ${warningWeight} with a warning`],
      ['Tags', service.Tags.length > 0 && tags(service.Tags, Infinity)],
    ])),
    checksPanel(checks),
    metaPanel('Meta', service.Meta),
  ];
}
