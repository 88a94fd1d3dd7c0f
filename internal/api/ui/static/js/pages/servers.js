// The picture of the servers: who leads, who follows, and how many may fail.

import { h } from '../dom.js';
import { count } from '../format.js';
import { icon } from '../icons.js';
import { gap } from '../states.js';
import { ago, mark, nodeLink, panel } from '../widgets.js';

/** @param {object} report the doctor's @param {import('../live.js').Result} result */
export function serversPanel(report, result) {
  const leader = report.Servers.find((server) => server.Role === 'leader');
  const others = report.Servers.filter((server) => server !== leader);
  if (report.Servers.length === 0) return panel('Servers', h('p.nothing', null, 'This agent knows of no server.'));
  return panel('Servers',
    h('div.servers', { class: !leader && 'leaderless' }, h('div.tree', null,
      leader ? card(leader) : h('div.server.vacant', null, 'No leader'),
      others.length > 0 && h('ul', null, others.map((server) => h('li', { key: server.ID, class: !server.Voter && 'silent' }, card(server)))))),
    [gap(result) === 'unknown' && h('span.muted.examined', null, 'As of ', ago(result.at)), report.Quorum > 0 && tolerance(report)]);
}

function card({ Name, ID, Address, Role, Zone, Reachable, Lagging, Behind }) {
  const status = !Reachable ? 'critical' : Lagging ? 'warning' : 'passing';
  const progress = () => {
    if (!Reachable) return 'no answer';
    if (Role === 'leader' || Behind == null) return '';
    return Lagging ? `${count(Behind, 'entry', 'entries')} behind` : 'in step';
  };
  return h('div.server', { class: Role === 'leader' ? 'leader' : status },
    h('div.subject', null, Role === 'leader' ? icon('leader') : mark(status), nodeLink(Name, ID)),
    h('span.mono.muted', null, Address),
    h('span.role', null, [Role, Zone, progress()].filter(Boolean).join(' · ')));
}

function tolerance({ Servers, Quorum, FailureTolerance }) {
  const voters = Servers.filter((server) => server.Voter);
  const up = voters.filter((server) => server.Reachable).length;
  const tone = up < Quorum ? 'critical' : up < voters.length ? 'warning' : 'passing';
  const pip = (_, i) => h('span.pip', { class: i < up && tone });
  const verdict = up < Quorum ? 'no quorum' : FailureTolerance ? `survives ${count(FailureTolerance, 'failure')}` : 'survives no failure';
  return h('div.tolerance', null,
    h('span.pips', { 'aria-hidden': 'true' }, voters.map(pip)),
    h('span.muted', null, `${up} of ${count(voters.length, 'voter')} up, ${Quorum} needed:`), h('strong', null, verdict));
}
