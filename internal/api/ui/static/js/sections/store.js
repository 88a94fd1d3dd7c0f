// The sections about keys and their locks.

import { keyPage, newKeyPage } from '../pages/key.js';
import { changesPage, versionsPage } from '../pages/key_versions.js';
import { folderPage } from '../pages/kv.js';
import { sessionsPage } from '../pages/sessions.js';
import { param } from '../route.js';

/** @type {Record<string, import('../sections.js').Section>} */
export const storeSections = {
  kv: { label: 'Key/value', icon: 'folder', shortcut: 'k', open: openKey },
  sessions: { label: 'Sessions', icon: 'lock', shortcut: 'l', open: sessionsPage },
};

function openKey(name) {
  if (param('new')) return newKeyPage(name);
  const folder = name === '' || (name.endsWith('/') && !param('value'));
  if (folder) return param('tab') ? changesPage(name) : folderPage(name);
  return param('tab') ? versionsPage(name) : keyPage(name);
}
