// Sessions, and the locks that they hold.

import { request } from '../api.js';
import { dangerButton } from '../dialog.js';
import { h } from '../dom.js';
import { count, span } from '../format.js';
import { list } from '../list.js';
import { may } from '../rights.js';
import { subpath } from '../route.js';
import { emptyBecause, none } from '../states.js';
import { badge, blank, command, heading, link } from '../widgets.js';
import { keyHref } from './kv.js';

const shownLocks = 5;

/** @returns {import('../sections.js').Page} */
export function sessionsPage() {
  const draw = ({ sessions, locks }, results) => {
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
          Locks: (s) => lockList(keysOf(s), results.locks),
          Node: (s) => link('nodes', s.Node),
          TTL: (s) => s.TTL || h('span.muted', null, 'None'),
          'Lock delay': (s) => span(s.LockDelay),
          '': destroyButton,
        },
        empty: blank('lock', 'No sessions', emptyBecause('A program opens one to hold a lock or to lead an election.', results.sessions),
          command('muster lock jobs/report ./report.sh')),
      }),
    ];
  };
  return { title: 'Sessions', queries: { sessions: { path: '/v1/session/list' }, locks: { path: '/v1/summary/locks', optional: true } }, draw };
}

function lockList(keys, result) {
  if (keys.length === 0) return none(result);
  return h('div.stack', null,
    keys.slice(0, shownLocks).map((key) => h('a', { href: keyHref(key) }, key)),
    keys.length > shownLocks && h('span.muted', null, `and ${keys.length - shownLocks} more`));
}

function destroyButton({ ID, Name, Node, Behavior }) {
  return may('session', Node, 'write') && h('div.actions', null, dangerButton({
    label: 'Destroy',
    question: `Destroy the session ${Name || ID}?`,
    consequence: `Its keys are ${Behavior === 'delete' ? 'deleted' : 'unlocked'}, and whoever holds it stops being their holder.`,
    run: async () => {
      await request('PUT', `/v1/session/destroy${subpath(ID)}`);
      return 'Destroyed the session.';
    },
  }));
}
