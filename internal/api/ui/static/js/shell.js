// What surrounds every page: the menu, the datacenter, the account and the state of the connection.

import { signedInAs, signOut } from './api.js';
import { attempt } from './dialog.js';
import { h } from './dom.js';
import { moment } from './format.js';
import { icon } from './icons.js';
import { showShortcuts } from './keyboard.js';
import { agent, href, navigate } from './route.js';
import { menu } from './sections.js';
import { loginLink } from './states.js';

const themeKey = 'muster.theme';

/** Applies the theme that the visitor chose, if they chose one. */
export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(themeKey) ?? '';
}

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  if ((localStorage.getItem(themeKey) ?? system) !== system) localStorage.removeItem(themeKey);
  else localStorage.setItem(themeKey, system === 'dark' ? 'light' : 'dark');
  applyTheme();
}

/**
 * @param {{datacenter: string, section: string}} route
 * @param {string[]} datacenters
 * @param {{tone: string, text: string}} connection
 */
export function sidebar(route, datacenters, connection) {
  const entry = ([name, section]) =>
    h('a', { href: href(name), key: name, 'aria-current': name === route.section && 'page' }, icon(section.icon), section.label);
  const group = ([title, entries]) => entries.length > 0 && [title && h('h2', { key: title }, title), entries.map(entry)];
  const tool = (picture, label, onclick) => h('button.quiet', { type: 'button', onclick, title: label, 'aria-label': label }, icon(picture));
  return h('aside.sidebar', null,
    h('a.brand', { href: href('overview') },
      h('img', { src: `${agent.path}~static/icon.svg`, alt: '' }), 'Muster', h('span.version', null, agent.version)),
    datacenterSwitch(route, datacenters),
    h('nav.menu', { 'aria-label': 'Sections' }, menu().map(group)),
    agent.acls && account(),
    h('footer', null,
      h('span.connection', { role: 'status' }, h('span.dot', { class: connection.tone }), connection.text),
      tool('keyboard', 'Keyboard shortcuts', showShortcuts),
      tool('theme', 'Switch between light and dark', switchTheme)));
}

function datacenterSwitch(route, datacenters) {
  const names = [...new Set([agent.datacenter, ...datacenters, route.datacenter])];
  const onchange = (event) => navigate(href(route.section || 'overview', '', {}, event.target.value));
  return h('label.datacenter', null, h('span', null, 'Datacenter'),
    h('select', { value: route.datacenter, onchange }, names.map((name) => h('option', { key: name }, name))));
}

function account() {
  const token = signedInAs();
  if (!token) return h('div.account', null, h('span.muted', null, 'No token'), loginLink('a.button'));
  const onclick = () => attempt(signOut);
  const details = [token.AccessorID, token.ExpirationTime && `expires ${moment(token.ExpirationTime)}`];
  return h('div.account', null,
    h('span', { title: details.filter(Boolean).join(', ') }, token.Description || token.AccessorID),
    h('button', { type: 'button', onclick }, 'Log out'));
}
