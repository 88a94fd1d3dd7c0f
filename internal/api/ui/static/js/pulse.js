// Whether what the page shows can be current. A blocking query is silent both when
// nothing changes and when nothing works, so the page asks about the leader every second.

import { request } from './api.js';

/**
 * @typedef {object} Trouble
 * @property {'agent' | 'servers' | 'leader'} with what does not answer
 * @property {string} reason
 * @property {number} [since] when the data was last current, if that is known
 */

const everyMs = 1000;
const timeoutMs = 3000;
const maxLagMs = 3000; // past this, a server does not trust its own state either

/** @type {{trouble?: Trouble, goodAt?: number}} */
export const pulse = {};

/**
 * Keeps pulse current until signal aborts.
 * @param {AbortSignal} signal
 * @param {() => void} report is called when trouble begins, changes or ends
 */
export async function watchPulse(signal, report) {
  while (!signal.aborted) {
    const pause = new Promise((resolve) => setTimeout(resolve, everyMs));
    const trouble = await findTrouble(signal);
    if (signal.aborted) return;
    if (!trouble) pulse.goodAt = Date.now();
    if (trouble?.reason !== pulse.trouble?.reason) {
      pulse.trouble = trouble;
      report();
    }
    await pause;
  }
}

/** @param {AbortSignal} signal @returns {Promise<Trouble | undefined>} */
async function findTrouble(signal) {
  let leader;
  try {
    ({ data: leader } = await request('GET', '/v1/summary/leader', { signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]) }));
  } catch (failure) {
    return { with: 'agent', reason: failure.message, since: pulse.goodAt };
  }
  if (!leader) return { with: 'agent', reason: 'The agent is now an older release than this page. Reload it.', since: pulse.goodAt };
  if (leader.Error) return { with: 'servers', reason: leader.Error, since: pulse.goodAt };
  const lagMs = leader.LastContact / 1e6;
  if (leader.Known && lagMs < maxLagMs) return undefined;
  return { with: 'leader', reason: 'Nothing can be changed for now.', since: Date.now() - lagMs };
}
