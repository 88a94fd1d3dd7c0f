// Health checks with their output, for the pages of a node and of an instance.

import { h } from '../dom.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { none } from '../states.js';
import { ago, badge, elapsed, mark, time } from '../widgets.js';

/** Returns the checks that decide an instance's health. @param {object[]} checks @param {string} serviceID */
export const checksOf = (checks, serviceID) => checks.filter((check) => !check.ServiceID || check.ServiceID === serviceID);

/** @param {object[]} checks those of one node */
export const agentFailed = (checks) => checks.some((check) => check.CheckID === 'serfHealth' && check.Status === 'critical');

/**
 * @param {object[]} checks as the API gives them
 * @param {import('../live.js').Result} result where they came from
 * @param {object[]} [periods] the node's health history, which tells the age of each status
 */
export function checksPanel(checks, result, periods) {
  const present = new Map((periods ?? []).filter((period) => !period.Until).map((period) => [period.CheckID, period]));
  const silent = agentFailed(checks);
  return list({
    title: 'Health checks',
    noun: 'checks',
    param: 'checks',
    pageSize: 20,
    items: checks,
    words: (c) => [c.CheckID, c.Name, c.ServiceID, c.Notes, c.Output],
    status: (c) => c.Status,
    rows: (items) => h('ul.checks', null, items.map((c) => check(c, present.get(c.CheckID), silent))),
    empty: h('p.nothing', null, none(result)),
  });
}

function check({ CheckID, Name, Status, Type, Interval, ServiceID, Notes, Output }, period, silent) {
  const current = period && (period.Flaps > 0 || period.Status === Status) ? period : undefined; // history is read a little later
  const state = current?.Flaps ? `Flapping, with ${count(current.Flaps, 'change')} in ` : `${Status[0].toUpperCase()}${Status.slice(1)} for `;
  return h('li', { key: CheckID },
    h('div.subject', null, mark(Status), h('strong', null, Name || CheckID),
      Type && badge(Interval ? `${Type}, every ${Interval}` : Type),
      h('span.muted.scope', null, ServiceID || 'whole node')),
    Notes && h('p.muted', null, Notes),
    Output && h('pre', { tabindex: 0 }, Output),
    h('p.muted.age', null,
      current && [state, elapsed(current.From), '. '],
      Output && outputAge(Output, current, Type, silent && CheckID !== 'serfHealth')));
}

// The catalog keeps no time with a check, so only the output at a change of status has a known age.
function outputAge(output, period, type, silent) {
  if (silent) return 'Its agent has failed, so this is the last that it reported.';
  if (period && !period.Flaps && period.Output === output) return ['This output is from ', ago(period.From), ', at ', time(period.From), '.'];
  const newer = period ? 'The output has changed since. ' : '';
  return type ? `${newer}It can be as old as the agent's check_update_interval, 5m by default.` : newer;
}
