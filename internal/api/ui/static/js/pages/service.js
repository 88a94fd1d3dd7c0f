// One service: its heading and tabs, and the tab that lists its instances.

import { h } from '../dom.js';
import { count, hostPort } from '../format.js';
import { list } from '../list.js';
import { pulse } from '../pulse.js';
import { href, param, subpath } from '../route.js';
import { meshTabs } from '../sections/mesh.js';
import { emptyBecause } from '../states.js';
import { badge, blank, heading, healthBar, instanceLink, link, mono, nodeLink, tabBar, tags, tallyOf } from '../widgets.js';
import { healthHistory, healthHistoryQuery } from './health-history.js';

/**
 * @typedef {object} Tab
 * @property {string} label
 * @property {(service: string) => Omit<import('../sections.js').Page, 'title'>} open its draw also gets the query "instances"
 * @property {(service: string) => boolean} [offered]
 */

/** @param {string} name @returns {import('../sections.js').Page} */
export function servicePage(name) {
  /** @type {Record<string, Tab>} */
  const tabs = { instances: { label: 'Instances', open: instancesTab }, history: { label: 'Timeline', open: historyTab }, ...meshTabs };
  const current = Object.hasOwn(tabs, param('tab')) ? param('tab') : 'instances';
  const view = tabs[current].open(name);
  const draw = (data, results) => [
    heading({
      title: name,
      crumbs: [link('services', '', 'Services')],
      badges: badge(count(data.instances.length, 'instance')),
      actions: data.instances.length > 0 && healthBar(tallyOf(data.instances)),
    }),
    tabBar(Object.entries(tabs).filter(([, tab]) => tab.offered?.(name) ?? true)
      .map(([tab, { label }]) => ({ label, href: href('services', name, { tab }), current: tab === current }))),
    view.draw(data, results),
  ];
  return { title: name, queries: { ...view.queries, instances: { path: `/v1/summary/service${subpath(name)}` } }, draw };
}

/** Names an instance's failing checks. @param {{Status: string, Problems?: string[]}} instance */
export function problems({ Status, Problems }) {
  if (Problems?.length) return h('span.figure', { class: Status }, Problems.join(', '));
  return h('span.muted', null, pulse.trouble ? 'Passing, when last known' : 'Passing');
}

function instancesTab(name) {
  const draw = ({ instances }, results) => list({
    noun: 'instances',
    items: instances,
    key: (i) => `${i.Node}\n${i.ID}`,
    words: (i) => [i.ID, i.Node, hostPort(i.Address, i.Port), i.Tags, i.Problems],
    id: (i) => i.NodeID,
    status: (i) => i.Status,
    columns: {
      Instance: (i) => instanceLink(name, i.NodeID || i.Node, i.ID),
      Checks: problems,
      Node: (i) => nodeLink(i.Node, i.NodeID),
      Address: (i) => mono(hostPort(i.Address, i.Port)),
      Tags: (i) => tags(i.Tags),
    },
    empty: blank('services', 'No instances', emptyBecause('Nothing is registered under this name now.', results.instances)),
  });
  return { draw };
}

function historyTab(service) {
  return { queries: { periods: healthHistoryQuery({ service }) }, draw: (_, results) => healthHistory(results.periods, { showNodes: true }) };
}
