// What a page shows while its data is on the way, refused or out of reach.

import { signedInAs } from './api.js';
import { h } from './dom.js';
import { mayAll } from './rights.js';
import { agent, currentRoute, href } from './route.js';
import { blank, notice } from './widgets.js';

/** @typedef {import('./live.js').Result} Result */

/** @param {string} tag */
export function loginLink(tag, text = 'Log in') {
  const params = currentRoute().section === 'login' ? location.search : { then: location.pathname + location.search };
  return h(tag, { href: href('login', '', params) }, text);
}

/**
 * Returns what stands in for a page that cannot be drawn yet, or else null.
 * @param {Result[]} results of the queries that it needs
 */
export function obstacle(results) {
  const lacking = results.filter((result) => result.data === undefined);
  if (lacking.length === 0) return null;
  const failure = lacking.find((result) => result.failure)?.failure;
  if (!failure) return loading();
  if (failure.status === 403) return denied(failure);
  return blank('unplugged', failure.status ? 'The agent could not answer' : 'Disconnected', failure.message,
    h('p.muted', null, 'This page keeps trying.'),
    failure.status > 0 && currentRoute().section !== 'overview' && h('a.button', { href: href('overview') }, 'See what is wrong'));
}

export const loading = () => h('div.loading', { role: 'status', 'aria-label': 'Loading' }, h('div'), h('div'), h('div'));

function denied(failure) {
  const [title, action] = signedInAs() ? ['Your token does not allow this', 'Use another token'] : ['This needs a token', 'Log in'];
  return blank('lock', title, failure.message, loginLink('a.button.primary', action));
}

/**
 * Says why what a page shows may be old or incomplete.
 * @param {Result[]} results
 */
export function caveat(results) {
  const failure = results.find((result) => result.failure)?.failure;
  if (failure) {
    return notice('critical', failure.status ? 'Updates have stopped' : 'Disconnected',
      `${failure.message} This is what was last known, and the page keeps trying.`);
  }
  if (results.some((result) => result.leaderless)) {
    return notice('warning', 'The cluster has no leader', 'This is what one server last knew. Nothing can be changed for now.',
      h('a.button', { href: href('overview') }, 'See why'));
  }
  return results.some((result) => result.filtered) && h('p.muted.filtered', null, 'Your token hides some of what is here.');
}

/** @param {Result[]} results */
export function connection(results) {
  const failure = results.find((result) => result.failure && result.failure.status !== 403)?.failure;
  if (failure) return { tone: 'critical', text: failure.status ? 'Retrying' : 'Disconnected' };
  if (results.some((result) => result.leaderless)) return { tone: 'warning', text: 'No leader' };
  return { tone: 'passing', text: 'Connected' };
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
  if (result.failure || result.data === undefined || result.leaderless) return 'unknown';
  return result.filtered || mayBeHiding() ? 'hidden' : '';
}

/** Stands for something that an answer does not hold, and claims no more than is known. @param {Result} result */
export function none(result, text = 'None') {
  return h('span.muted', null, { '': text, hidden: `${text} that you may see`, unknown: 'Unknown' }[gap(result)]);
}

/** Explains an empty list, which with ACLs may only look empty. @param {string} otherwise @param {Result} [result] */
export function emptyBecause(otherwise, result) {
  if (mayBeHiding()) return ['Without a token you may not see any. ', loginLink('a'), '.'];
  return result?.filtered ? 'Your token may not see any of those that exist.' : otherwise;
}
