// Keeping a page's data current.

import { request } from './api.js';

/**
 * @typedef {object} Query
 * @property {string} path
 * @property {object} [params]
 * @property {(text: string) => any} [parse]
 * @property {number} [everyMs] poll, for what is not in the replicated state
 * @property {boolean} [optional] the page is drawn without it, and if it fails
 */

/** @typedef {Partial<import('./api.js').Reply> & {failure?: import('./api.js').Failure}} Result */

const paceMs = 400;
const retryMs = 2000;
const deniedMs = 30_000; // the agent logs each refusal
const waitSeconds = 60;
// A connection that died without a word is given up once a reply is this late.
const patienceMs = (waitSeconds + 15) * 1000;

/**
 * Follows a query until signal aborts. After a failure the last data stays in
 * the result, unless the failure is a refusal.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @param {(result: Result) => void} report
 */
export async function follow({ path, params, parse, everyMs }, signal, report) {
  let last = {};
  while (!signal.aborted) {
    // Stale reads go on working without a leader, which is when people look.
    const mode = everyMs ? {} : { stale: '' };
    const blocking = !everyMs && last.index && !last.failure && !last.leaderless;
    if (blocking) Object.assign(mode, { index: last.index, wait: `${waitSeconds}s` });
    try {
      const limit = AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]);
      last = await request('GET', path, { params: { ...params, ...mode }, parse, signal: limit });
    } catch (failure) {
      last = failure.status === 403 ? { failure } : { ...last, failure };
    }
    if (signal.aborted) return;
    report(last);
    await new Promise((resolve) => setTimeout(resolve, pauseMs(last, everyMs)));
  }
}

/** @param {Result} last @param {number} [everyMs] */
function pauseMs(last, everyMs) {
  if (last.failure?.status === 403) return deniedMs;
  return everyMs ?? (last.failure || last.leaderless || !last.index ? retryMs : paceMs);
}
