// Reading and changing configuration entries, which hold the intentions too.

import { request } from '../api.js';
import { may, mayAny } from '../rights.js';
import { href, subpath } from '../route.js';

const attempts = 5;

/** @param {string} kind @param {string} name */
export const entryPath = (kind, name) => `/v1/config/${encodeURIComponent(kind)}${subpath(name)}`;

/** @param {string} kind @param {string} name */
export const entryHref = (kind, name) => href('config', `${kind}/${name}`);

/** Parses JSON, and keeps the digits of integers that a double would round. @param {string} text */
export function parseExactly(text) {
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, { source }) => (isRounded(value) ? JSON.rawJSON(source) : value));
}

/** Reads an entry where it is written. Another datacenter's copy lags, and has its own indexes. @param {string} kind @param {string} name */
export async function readPrimary(kind, name) {
  return (await request('GET', entryPath(kind, name), { params: { primary: '' }, parse: parseExactly })).data;
}

/**
 * Changes an entry with check-and-set. If another write comes between, change is asked again.
 * @param {string} kind
 * @param {string} name
 * @param {(stored: any) => string | null | false} change gives the new text, null to delete, or false to leave it
 * @returns {Promise<import('../api.js').Reply | false>} false if nothing was written
 */
export async function changeEntry(kind, name, change) {
  for (let attempt = 0; attempt < attempts; attempt++) {
    const stored = await readPrimary(kind, name);
    const body = change(stored);
    if (body === false) return false;
    const params = { cas: stored?.ModifyIndex ?? 0, primary: '' };
    const reply = await (body === null ? request('DELETE', entryPath(kind, name), { params }) : request('PUT', '/v1/config', { params, body }));
    if (reply.data) return reply;
  }
  return false;
}

/** @param {string} kind */
function resourceOf(kind) {
  if (kind === 'service-intentions') return 'intentions';
  return kind.startsWith('service-') ? 'service' : 'mesh';
}

/** @param {string} kind @param {string} name */
export const mayChange = (kind, name) => may(resourceOf(kind), resourceOf(kind) === 'mesh' ? '' : name, 'write');

/** Whether the token may write some entry of a kind. @param {string} kind */
export const mayCreate = (kind) => (resourceOf(kind) === 'mesh' ? may('mesh', '', 'write') : mayAny(resourceOf(kind), 'write'));
