// Taking a node or an instance out of traffic, and putting it back.

import { request } from '../api.js';
import { ask, attempt } from '../dialog.js';
import { h } from '../dom.js';
import { list } from '../list.js';
import { may } from '../rights.js';
import { subpath } from '../route.js';
import { none } from '../states.js';
import { ago, bound, field, instanceLink, nodeLink, notice, submitting, time } from '../widgets.js';

/**
 * A node, or with a service one instance on it. A drain as the API gives it is one too.
 * @typedef {{Node: string, NodeID?: string, ServiceID?: string, ServiceName?: string}} Target
 */

const durations = { '15m': '15 minutes', '1h': '1 hour', '4h': '4 hours', '24h': '1 day', '': 'Until it is ended' };

/** @type {import('../live.js').Query} */
export const drainsQuery = { path: '/v1/catalog/maintenance', params: { stale: '' }, everyMs: 2000, optional: true };

const nameOf = (target) => (target.ServiceID ? `${target.ServiceID} on ${target.Node}` : target.Node);
const mayDrain = (target) => (target.ServiceID ? may('service', target.ServiceName, 'write') : may('node', target.Node, 'write'));
const onSameNode = (a, b) => (a.NodeID && b.NodeID ? a.NodeID === b.NodeID : a.Node === b.Node);

/** @param {Target} target @param {Record<string, string>} params */
function change(target, params) {
  const service = target.ServiceID ? { service: target.ServiceID } : {};
  return request('PUT', `/v1/catalog/maintenance${subpath(target.NodeID || target.Node)}`, { params: { ...service, ...params } });
}

/** @param {Target} target @param {object[]} checks those of its node */
export function drainButton(target, checks) {
  const drained = checks.some((check) => check.Type === 'drain' && check.ServiceID === (target.ServiceID ?? ''));
  return !drained && mayDrain(target) && h('button.risky', { type: 'button', onclick: () => askToDrain(target) }, 'Drain');
}

async function askToDrain(target) {
  const form = { reason: '', duration: '1h' };
  const fields = h('form.drain', { onsubmit: submitting(() => fields.closest('dialog').close('yes')) },
    h('p', null, target.ServiceID ? 'It leaves' : 'Its services leave', ' DNS and healthy answers at once, even if its agent is down.'),
    field('Reason', bound('input', form, 'reason', { autofocus: true })),
    field('For', h('select', { name: 'duration', value: form.duration, onchange: (event) => { form.duration = event.target.value; } },
      Object.entries(durations).map(([value, label]) => h('option', { value }, label)))));
  if (!await ask(`Drain ${nameOf(target)}?`, fields, 'Drain')) return;
  await attempt(async () => {
    await change(target, { enable: 'true', reason: form.reason.trim(), ...(form.duration && { for: form.duration }) });
    return `Drained ${nameOf(target)}.`;
  });
}

function endButton(drain) {
  const onclick = () => attempt(async () => {
    const { data } = await change(drain, { enable: 'false' });
    return data.InMaintenance ? `Ended the drain, but ${nameOf(drain)} is still in other maintenance.` : `Ended the drain of ${nameOf(drain)}.`;
  });
  return mayDrain(drain) && h('button', { type: 'button', onclick }, 'End the drain');
}

const ending = (drain) => (drain.Until ? time(drain.Until) : 'When someone ends it');

/** Tells of the drains that keep a target out of traffic. @param {Target} target @param {object[]} [drains] */
export function drainNotices(target, drains) {
  const applies = (drain) => onSameNode(drain, target) && (!drain.ServiceID || drain.ServiceID === target.ServiceID);
  return drains?.filter(applies).map((drain) => notice('warning', `${nameOf(drain)} is drained`,
    [drain.Reason && `${drain.Reason.replace(/\.$/, '')}. `, 'It began ', ago(drain.Since), drain.Until ? [', and ends at ', time(drain.Until), '.'] : ', and has no end.'],
    endButton(drain)));
}

/** @param {import('../live.js').Result} result of drainsQuery */
export function drainsPanel(result) {
  return list({
    title: 'Drained',
    noun: 'drains',
    param: 'drains',
    items: result.data ?? [],
    key: (d) => `${d.NodeID ?? d.Node}\n${d.ServiceID}`,
    words: (d) => [d.Node, d.ServiceID, d.Reason],
    columns: {
      Node: (d) => nodeLink(d.Node, d.NodeID),
      Instance: (d) => (d.ServiceID ? instanceLink(d.ServiceName, d.NodeID || d.Node, d.ServiceID) : h('span.muted', null, 'All')),
      Reason: (d) => d.Reason,
      Began: (d) => ago(d.Since),
      Ends: ending,
      '': (d) => h('div.actions', null, endButton(d)),
    },
    empty: h('p.nothing', null, none(result)),
  });
}
