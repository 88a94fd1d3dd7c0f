// Unsaved edits. They outlive a visit to another page, but not the token that they
// were made under. They may hold secrets, so they are kept only in memory.

import { signedInAs } from './api.js';

/** @type {Map<string, import('./editor.js').Draft>} */
const kept = new Map();
let owner;

/** Returns the drafts of the present token, by datacenter and record. */
export function drafts() {
  const secret = signedInAs()?.SecretID;
  if (secret !== owner) kept.clear();
  owner = secret;
  return kept;
}

addEventListener('beforeunload', (event) => drafts().size > 0 && event.preventDefault());
