// The address bar: /ui/DATACENTER/SECTION/NAME?parameters. All that decides what
// a page shows is in it, so every view can be linked to.

import { fromConsul } from './consul-links.js';
import { redraw } from './dom.js';

const { path, datacenter, version, acls } = document.documentElement.dataset;

/** The agent that served the page. */
export const agent = { path, datacenter, version, acls: acls === 'true' };

/** @returns {{datacenter: string, section: string, name: string}} */
export function currentRoute() {
  let path;
  try {
    path = decodeURIComponent(location.pathname);
  } catch {
    return { datacenter: agent.datacenter, section: '', name: '' }; // no page has a broken escape in its address
  }
  // Consul's links may name a partition and a namespace first.
  const [datacenter, section, ...name] = path.slice(agent.path.length).replace(/^(_default\/)?(~default\/)?/, '').split('/');
  if (datacenter === 'oidc' && section === 'callback') return { datacenter: agent.datacenter, section: 'oidc-callback', name: '' };
  return { datacenter: datacenter || agent.datacenter, section: section || 'overview', name: name.join('/') };
}

/**
 * Returns "/name" for the end of a URL. Browsers resolve "." and ".." between
 * slashes even when they are escaped, so such a name has its slashes escaped too.
 * @param {string} name
 */
export function subpath(name) {
  const parts = ['', ...name.split('/')];
  const dotted = parts.includes('.') || parts.includes('..');
  return parts.map(encodeURIComponent).join(dotted ? '%2F' : '/');
}

/**
 * Returns the address of a page.
 * @param {string} section
 * @param {string} [name]
 * @param {Record<string, string>} [params]
 */
export function href(section, name = '', params = {}, datacenter = currentRoute().datacenter) {
  // A key may be called "app/edit", which would otherwise be taken for Consul's link to "app".
  const query = String(new URLSearchParams(fromConsul(section, name) ? { ...params, literal: 'yes' } : params));
  return `${agent.path}${encodeURIComponent(datacenter)}/${section}${name && subpath(name)}${query && `?${query}`}`;
}

/** If the address is one of Consul's, replaces it with that of the matching page. */
export function translateAddress() {
  const { section, name } = currentRoute();
  const target = !param('literal') && fromConsul(section, name);
  if (target) history.replaceState(history.state, '', href(target.section, target.name, target.params) + location.hash);
}

/** Notes how far the page is scrolled, for a return to it. */
export const rememberScroll = () => history.replaceState({ scrollY }, '');

/** @param {string} url */
export function navigate(url, { replace = false } = {}) {
  if (!replace) rememberScroll();
  history[replace ? 'replaceState' : 'pushState'](null, '', url);
  dispatchEvent(new Event('popstate'));
}

/** @param {string} name */
export const param = (name) => new URLSearchParams(location.search).get(name) ?? '';

/**
 * Changes parameters without leaving the page. An empty value removes one.
 * @param {Record<string, string | number>} changes
 */
export function setParams(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(history.state, '', url);
  redraw();
}
