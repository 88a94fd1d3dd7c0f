// What the visitor's token may do. Pages ask while they draw. A new question is
// answered "no", put to the agent, and the page is drawn again with the answer.

import { request } from './api.js';
import { redraw } from './dom.js';
import { agent, currentRoute } from './route.js';

/** @typedef {'read' | 'list' | 'write'} Access */

const batchSize = 25; // keeps the URL within what reverse proxies accept
const refreshMs = 5000;
const timeoutMs = 3000;

/** @type {Map<string, boolean>} by question, for one token in one datacenter */
let answers = new Map();
let datacenter = '';
let asked = new Set(); // by the last drawing
let pending = new Set();
let rejected = false;

/** Whether the agent says that the visitor's token does not exist, as when it has expired. */
export const tokenRejected = () => rejected;

/** Whether the token has an access to one name, which is "" for acl, operator and mesh. @param {string} resource @param {string} name @param {Access} access */
export const may = (resource, name, access) => ask(`${access}:one:${resource}:${name}`);

/** Whether it has an access to every name with a prefix. @param {string} resource @param {string} prefix @param {Access} access */
export const mayAll = (resource, prefix, access) => ask(`${access}:all:${resource}:${prefix}`);

/** Whether it has an access to at least one name. @param {string} resource @param {Access} access */
export const mayAny = (resource, access) => ask(`${access}:any:${resource}:`);

function ask(question) {
  if (!agent.acls) return true;
  asked.add(question);
  return answers.get(question) ?? false;
}

export function forgetRights() {
  answers = new Map();
  pending = new Set();
  rejected = false;
}

/**
 * Runs a drawing, and looks up what it asked.
 * @template T
 * @param {() => T} draw
 * @returns {{drawn: T, complete: boolean}} complete if every question had its answer
 */
export function withRights(draw) {
  if (datacenter !== currentRoute().datacenter) forgetRights();
  datacenter = currentRoute().datacenter;
  asked = new Set();
  may('operator', '', 'read'); // with one question at least, a token that ends is noticed
  const drawn = draw();
  const unanswered = [...asked].filter((question) => !answers.has(question));
  lookUp(unanswered);
  return { drawn, complete: unanswered.length === 0 };
}

/** @param {string[]} questions */
function lookUp(questions) {
  const unsent = questions.filter((question) => !pending.has(question));
  while (unsent.length > 0) lookUpBatch(unsent.splice(0, batchSize));
}

async function lookUpBatch(questions) {
  const known = answers;
  for (const question of questions) pending.add(question);
  let allowed;
  let unknownToken = false;
  try {
    ({ data: allowed } = await request('GET', '/v1/summary/rights', { params: { ask: questions }, signal: AbortSignal.timeout(timeoutMs) }));
  } catch (failure) {
    unknownToken = failure.status === 403 ? failure.message.includes('ACL not found') : rejected;
    // With no answer to be had, an action is offered and the servers decide.
    allowed = questions.map((question) => !unknownToken && (known.get(question) ?? true));
  }
  if (known !== answers) return; // the token or the datacenter has changed
  const fresh = questions.some((question) => !known.has(question));
  const changed = unknownToken !== rejected || questions.some((question, i) => known.has(question) && known.get(question) !== allowed[i]);
  rejected = unknownToken;
  questions.forEach((question, i) => {
    known.set(question, allowed[i]);
    pending.delete(question);
  });
  if (changed) dispatchEvent(new Event('rightschange'));
  if (changed || fresh) redraw();
}

setInterval(() => document.hidden || lookUp([...asked]), refreshMs);
