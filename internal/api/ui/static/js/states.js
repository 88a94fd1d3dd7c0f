// What a page shows while its data is on the way, refused or out of reach.

import { signedInAs } from './api.js';
import { h } from './dom.js';
import { pulse } from './pulse.js';
import { mayAll, tokenRejected } from './rights.js';
import { agent, currentRoute, href } from './route.js';
import { ago, blank, notice, time } from './widgets.js';

/** @typedef {import('./live.js').Result} Result */

const loggingIn = () => ['login', 'oidc-callback'].includes(currentRoute().section);

/** @param {string} tag */
export function loginLink(tag, text = 'Log in') {
  const params = currentRoute().section === 'login' ? location.search : { then: location.pathname + location.search };
  return h(tag, { href: href('login', '', params) }, text);
}

/**
 * Returns what stands in for a page that cannot be drawn, or else null.
 * @param {Result[]} results of the queries that it needs
 */
export function obstacle(results) {
  if (tokenRejected() && signedInAs() && !loggingIn()) return tokenEnded();
  const lacking = results.filter((result) => result.data === undefined);
  if (lacking.length === 0) return null;
  const failure = lacking.find((result) => result.failure)?.failure;
  if (failure?.status === 403) return denied(failure);
  if (!failure && !pulse.trouble) return loading();
  const disconnected = failure ? failure.status === 0 : pulse.trouble.with === 'agent';
  return blank('unplugged', disconnected ? 'Disconnected' : 'The agent could not answer', failure?.message ?? troubleTitles[pulse.trouble.with],
    h('p.muted', null, 'This page keeps trying.'), !disconnected && overviewButton());
}

export const loading = () => h('div.loading', { role: 'status', 'aria-label': 'Loading' }, h('div'), h('div'), h('div'));

const overviewButton = () => currentRoute().section !== 'overview' && h('a.button', { href: href('overview') }, 'See why');

function denied(failure) {
  if (signedInAs() && failure.message.includes('ACL not found')) return tokenEnded();
  const [title, action] = signedInAs() ? ['Your token does not allow this', 'Use another token'] : ['This needs a token', 'Log in'];
  return blank('lock', title, failure.message, loginLink('a.button.primary', action));
}

function tokenEnded() {
  const { ExpirationTime } = signedInAs();
  const expired = ExpirationTime && new Date(ExpirationTime) <= Date.now();
  const [title, text] = expired
    ? ['Your token has expired', ['It ended at ', time(ExpirationTime), '.']]
    : ['Your token no longer exists', 'It has been deleted, or has expired.'];
  return blank('lock', title, text, loginLink('a.button.primary', 'Log in again'));
}

const troubleTitles = { agent: 'Disconnected', servers: 'No server answers', leader: 'The cluster has no leader' };

/**
 * Finds why what a page shows is not current, if it is not.
 * @param {Result[]} results
 * @returns {{tone: string, title: string, label: string, reason: string, since?: number} | undefined}
 */
export function staleness(results) {
  const shown = results.filter((result) => result.data !== undefined);
  const failed = shown.filter((result) => result.failure);
  const oldest = (some) => (some.length ? Math.min(...some.map((result) => result.at)) : undefined);
  const { trouble } = pulse;
  if (trouble) {
    const label = { agent: 'Disconnected', servers: 'No server', leader: 'No leader' }[trouble.with];
    return { tone: 'critical', title: troubleTitles[trouble.with], label, reason: trouble.reason, since: trouble.since ?? oldest(shown) };
  }
  if (failed.length > 0) {
    return { tone: 'critical', title: 'Updates have stopped', label: 'Retrying', reason: failed[0].failure.message, since: oldest(failed) };
  }
  if (shown.some((result) => result.leaderless)) {
    return { tone: 'warning', title: 'A server has no leader', label: 'No leader', reason: 'Part of this page came from it.' };
  }
  return undefined;
}

/**
 * Says why what a page shows may be old or incomplete.
 * @param {Result[]} results
 */
export function caveat(results) {
  const stale = staleness(results);
  const hidden = results.some((result) => result.filtered) || (results.length > 0 && !loggingIn() && mayBeHiding());
  const age = stale?.since ? ['What you see was current ', ago(stale.since), '.'] : 'What you see may be old.';
  return [
    stale && h('div.stale', null, notice(stale.tone, stale.title, [stale.reason.replace(/\.?\s*$/, '. '), age, ' The page keeps trying.'],
      stale.label !== 'Disconnected' && overviewButton())),
    hidden && h('p.muted.filtered', null, signedInAs() ? 'Your token hides some of what is here.' : 'Without a token, some of what is here may be hidden.'),
  ];
}

/** @param {Result[]} results */
export function connection(results) {
  const stale = staleness(results);
  if (stale) return { tone: stale.tone, text: stale.label };
  return pulse.goodAt ? { tone: 'passing', text: 'Connected' } : { tone: 'warning', text: 'Connecting' };
}

// The agent does not tell an anonymous caller that it hid something.
const mayBeHiding = () => !signedInAs() && !['service', 'node', 'key', 'session'].every((resource) => mayAll(resource, '', 'read'));

/**
 * Says why an answer may lack something, or returns "" if it is whole and current.
 * @param {Result} result
 * @returns {'' | 'hidden' | 'unknown'}
 */
export function gap(result) {
  if (result.failure?.status === 403) return 'hidden';
  if (result.failure || result.data === undefined || result.leaderless || pulse.trouble) return 'unknown';
  return result.filtered || mayBeHiding() ? 'hidden' : '';
}

/** Stands for something that an answer does not hold, and claims no more than is known. @param {Result} result */
export function none(result, text = 'None') {
  return h('span.muted', null, { '': text, hidden: `${text} that you may see`, unknown: 'Unknown' }[gap(result)]);
}

/** Explains an empty list, which with ACLs may only look empty. @param {string} otherwise @param {Result} [result] */
export function emptyBecause(otherwise, result) {
  if (mayBeHiding()) return ['Without a token you may not see any. ', loginLink('a'), '.'];
  if (pulse.trouble) return 'That is what was last known.';
  return result?.filtered ? 'Your token may not see any of those that exist.' : otherwise;
}
