// Keeping a page's data current.

import { request } from './api.js';
import { pulse } from './pulse.js';
import { socketHasRoom } from './socket.js';

/**
 * @typedef {object} Query
 * @property {string} path
 * @property {object} [params]
 * @property {(text: string) => any} [parse]
 * @property {number} [everyMs] poll, for what cannot block
 * @property {boolean} [optional] the page is drawn without it, and if it fails
 */

/**
 * @typedef {Partial<import('./api.js').Reply> & {failure?: import('./api.js').Failure, at?: number}} Result
 *   at is when its data was last known to be current
 */

const paceMs = 400;
const retryMs = 2000;
const deniedMs = 30_000; // the agent logs each refusal
const waitSeconds = 60;
const timeoutSeconds = 15; // beyond any wait

/**
 * Follows a query until signal aborts. After a failure the last data stays in
 * the result, unless the failure is a refusal.
 * @param {Query} query
 * @param {Result} last what is known already
 * @param {AbortSignal} signal
 * @param {(result: Result) => void} report
 */
export async function follow({ path, params, parse, everyMs }, last, signal, report) {
  let blocking = false;
  while (!signal.aborted) {
    // Stale reads go on working without a leader, which is when people look.
    const mode = everyMs ? {} : { stale: '' };
    if (blocking) Object.assign(mode, { index: last.index, wait: `${waitSeconds}s` });
    const askedAt = Date.now();
    try {
      const limit = AbortSignal.any([signal, AbortSignal.timeout((timeoutSeconds + (blocking ? waitSeconds : 0)) * 1000)]);
      const reply = await request('GET', path, { params: { ...params, ...mode }, parse, signal: limit });
      last = { ...reply, at: blocking ? Date.now() : askedAt };
    } catch (failure) {
      const at = blocking ? Math.max(last.at, pulse.goodAt ?? 0) : last.at;
      last = failure.status === 403 ? { failure } : { ...last, failure, at };
    }
    if (signal.aborted) return;
    report(last);
    // Without the socket it polls, since a blocking query would hold one of the browser's few connections.
    const canBlock = () => !everyMs && last.index && !last.failure && !last.leaderless && socketHasRoom();
    await sleep(paceMs);
    if (!canBlock()) await sleep((last.failure?.status === 403 ? deniedMs : everyMs ?? retryMs) - paceMs);
    blocking = canBlock();
  }
}

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
