// Requests to the agent's HTTP API, under the visitor's token.

import { agent, currentRoute } from './route.js';
import { socketFetch, socketHasRoom } from './socket.js';

const tokenKey = 'muster.token';

/** @returns {{SecretID: string, AccessorID: string, Description: string, ExpirationTime?: string, madeByLogin: boolean, datacenter: string} | null} */
export const signedInAs = () => JSON.parse(localStorage.getItem(tokenKey));

/**
 * @param {object} token as the API gives it
 * @param {{madeByLogin?: boolean, datacenter?: string}} [options] whether logging out also destroys it, and where
 */
export function signIn({ SecretID, AccessorID, Description, ExpirationTime }, { madeByLogin = false, datacenter = agent.datacenter } = {}) {
  localStorage.setItem(tokenKey, JSON.stringify({ SecretID, AccessorID, Description, ExpirationTime, madeByLogin, datacenter }));
  dispatchEvent(new Event('storage')); // the browser tells only the other tabs
}

export async function signOut() {
  const token = signedInAs();
  localStorage.removeItem(tokenKey);
  dispatchEvent(new Event('storage'));
  if (token?.madeByLogin) await request('POST', '/v1/acl/logout', { token: token.SecretID, params: { dc: token.datacenter } });
}

/** A refusal by the agent, or with status 0 the lack of any answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @typedef {object} Reply
 * @property {any} data null if what was read does not exist
 * @property {string | null} index
 * @property {boolean} leaderless
 * @property {boolean} filtered whether ACLs hid part of it
 * @property {string | null} warnings about a write that succeeded
 */

/**
 * @param {string} method
 * @param {string} path
 * @param {{params?: object, body?: BodyInit, signal?: AbortSignal, token?: string, parse?: (text: string) => any}} [options]
 * @returns {Promise<Reply>}
 */
export async function request(method, path, options = {}) {
  const { params, body, signal, token = signedInAs()?.SecretID, parse = JSON.parse } = options;
  const pairs = Object.entries({ dc: currentRoute().datacenter, ...params });
  const query = new URLSearchParams(pairs.flatMap(([name, values]) => [values].flat().map((value) => [name, value])));
  let response, text;
  try {
    const headers = token ? { 'X-Consul-Token': token } : {};
    if (method === 'GET' && socketHasRoom()) response = await socketFetch(`${path}?${query}`, { headers, signal });
    query.delete('index'); // a blocking query would hold one of the browser's few connections
    response ??= await fetch(`${path}?${query}`, { method, body, signal, headers, cache: 'no-store' });
    text = await response.text();
  } catch {
    throw new Failure(0, `The agent at ${location.host} does not answer.`);
  }
  const absent = method === 'GET' && response.status === 404;
  if (!response.ok && !absent) {
    const proxysPage = response.headers.get('Content-Type')?.startsWith('text/html');
    throw new Failure(response.status, text && !proxysPage ? text : `${location.host} answered with status ${response.status}.`);
  }
  return {
    data: absent || !text ? null : parse(text),
    index: response.headers.get('X-Consul-Index'),
    leaderless: response.headers.get('X-Consul-KnownLeader') === 'false',
    filtered: response.headers.has('X-Consul-Results-Filtered-By-ACLs'),
    warnings: response.headers.get('X-Muster-Warning'),
  };
}
