// Sessions, and the locks that they hold.

import { request } from '../api.js';
import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { count, span } from '../format.js';
import { list } from '../list.js';
import { href, subpath } from '../route.js';
import { emptyBecause } from '../states.js';
import { badge, blank, command, heading, link } from '../widgets.js';

const shownLocks = 5;

/** @returns {import('../sections.js').Page} */
export function sessionsPage() {
  const draw = ({ sessions, locks }) => {
    const held = Map.groupBy(locks ?? [], (lock) => lock.Session);
    const keysOf = (session) => (held.get(session.ID) ?? []).map((lock) => lock.Key);
    return [
      heading({ title: 'Sessions', badges: badge(count(sessions.length, 'session')) }),
      list({
        noun: 'sessions',
        items: sessions,
        key: (s) => s.ID,
        words: (s) => [s.ID, s.Name, s.Node, keysOf(s)],
        columns: {
          Session: (s) => h('div.stack', null, s.Name || 'Unnamed', h('span.mono.muted', null, s.ID)),
          Node: (s) => link('nodes', s.Node),
          Locks: (s) => lockList(keysOf(s), locks),
          TTL: (s) => s.TTL || h('span.muted', null, 'None'),
          'Lock delay': (s) => span(s.LockDelay),
          '': destroyButton,
        },
        empty: blank('lock', 'No sessions', emptyBecause('A program opens one to hold a lock or to lead an election.'),
          command('muster lock jobs/report ./report.sh')),
      }),
    ];
  };
  return { title: 'Sessions', queries: { sessions: { path: '/v1/session/list' }, locks: { path: '/v1/summary/locks', optional: true } }, draw };
}

function lockList(keys, known) {
  if (keys.length === 0) return h('span.muted', null, known ? 'None' : 'Unknown');
  return h('div.stack', null,
    keys.slice(0, shownLocks).map((key) => h('a', { href: href('kv', key, key.endsWith('/') ? { value: 'yes' } : {}) }, key)),
    keys.length > shownLocks && h('span.muted', null, `and ${keys.length - shownLocks} more`));
}

function destroyButton({ ID, Name, Behavior }) {
  return h('div.actions', null, dangerButton({
    label: 'Destroy',
    question: `Destroy the session ${Name || ID}?`,
    consequence: `Its keys are ${Behavior === 'delete' ? 'deleted' : 'unlocked'}, and whoever holds it stops being their holder.`,
    run: async () => {
      await request('PUT', `/v1/session/destroy${subpath(ID)}`);
      return 'Destroyed the session.';
    },
  }));
}
