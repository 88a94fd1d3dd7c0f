// A move from Consul: which hosts have moved, and how the mirror is doing.

import { h } from '../dom.js';
import { count, number, span } from '../format.js';
import { list } from '../list.js';
import { href } from '../route.js';
import { gap, none } from '../states.js';
import { ago, badge, blank, command, facts, heading, link, mono, notice, panel } from '../widgets.js';

/** @type {import('../live.js').Query} */
export const migrationQuery = { path: '/v1/operator/migration', everyMs: 2000 };

const sides = { consul: 'Consul', muster: 'Muster', 'consul-server': 'Consul, as a server' };
const mirrorTones = { running: 'passing', behind: 'warning', dead: 'critical' };

const lagOf = ({ LagSeconds }) => (LagSeconds < 60 ? `${LagSeconds.toFixed(1)}s` : span(LagSeconds * 1e9));

// Consul's servers are retired, not moved.
function progress({ Hosts }) {
  const movable = Hosts.filter((host) => host.Side !== 'consul-server');
  return { moved: movable.filter((host) => host.Side === 'muster').length, total: movable.length };
}

function mirrorState(status) {
  if (status.State === 'copied') return 'The data was copied once, and no mirror runs.';
  return status.State === 'dead' ? 'The mirror has stopped.' : `The mirror is ${lagOf(status)} behind.`;
}

/** The overview's line about a migration, if there is one. @param {object} [status] */
export function migrationNotice(status) {
  if (!status || status.State === 'none') return null;
  const { moved, total } = progress(status);
  return notice({ behind: 'warning', dead: 'critical' }[status.State] ?? 'info', 'A migration from Consul is under way',
    `${number(moved)} of ${count(total, 'host')} on Muster. ${mirrorState(status)}`, h('a.button', { href: href('migration') }, 'See the hosts'));
}

/** @returns {import('../sections.js').Page} */
export function migrationPage() {
  const draw = ({ status }, results) => {
    if (status.State === 'none') {
      return [heading({ title: 'Migration' }), h('section.panel', null, blank('nodes', 'No migration is under way',
        'While a mirror copies from Consul, this page shows its lag and which hosts have moved.', command('muster migrate -h')))];
    }
    const { moved, total } = progress(status);
    const partly = gap(results.status) === 'hidden';
    return [
      heading({ title: 'Migration', badges: badge(status.State === 'copied' ? 'copied' : `mirror ${status.State}`, mirrorTones[status.State]) }),
      status.Error && notice('critical', 'The mirror reports an error', status.Error),
      status.Stale && notice('critical', 'Mirrored health has been failed', 'The mirror was away for too long to vouch for what runs on Consul.'),
      h('section.panel', null, facts([
        [partly ? 'Hosts on Muster, of those you may see' : 'Hosts on Muster',
          [h('progress', { max: Math.max(total, 1), value: moved, key: moved, 'aria-label': 'Hosts on Muster' }), `${number(moved)} of ${number(total)}`]],
        ["The mirror's lag", status.State !== 'copied' && (status.State === 'dead' ? 'Unknown: it has stopped' : lagOf(status))],
        ['Last report', status.LastSeen && ago(status.LastSeen)],
        ['It runs on', status.Host],
        ['Direction', status.State !== 'copied' && (status.TwoWay ? 'Both ways' : 'From Consul only')],
      ])),
      panel('In the way of finishing', status.Blockers.length
        ? h('ul.blockers', null, status.Blockers.map((blocker) => h('li', null, blocker)))
        : h('p.nothing', null, none(results.status, 'Nothing'))),
      hostsPanel(status.Hosts, results.status),
    ];
  };
  return { title: 'Migration', queries: { status: migrationQuery }, draw };
}

function hostsPanel(hosts, result) {
  const rank = (host) => (host.Alive ? 1 + Object.keys(sides).indexOf(host.Side) : 0);
  return list({
    title: 'Hosts',
    noun: 'hosts',
    items: hosts.toSorted((a, b) => rank(a) - rank(b)), // the failed, then those still to move
    key: (host) => host.Node,
    words: (host) => [host.Node, host.Address, sides[host.Side], host.Alive ? '' : 'failed'],
    columns: {
      Host: (host) => [link('nodes', host.Node), !host.Alive && badge('failed', 'critical')],
      'Runs on': (host) => badge(sides[host.Side], host.Side === 'muster' ? 'accent' : undefined),
      Address: (host) => mono(host.Address),
      Services: (host) => number(host.Services),
    },
    empty: h('p.nothing', null, none(result)),
  });
}
