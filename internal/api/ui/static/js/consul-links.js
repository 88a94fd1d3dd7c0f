// The addresses of Consul's UI, which people have in runbooks, alerts and bookmarks.
// The mesh's sections read their own.

/** @typedef {{section: string, name?: string, params?: Record<string, string>}} Target */

const serviceTabs = { instances: '', services: '', tags: '', upstreams: 'topology', topology: 'topology', intentions: 'intentions', routing: 'routing' };
const instanceTabs = ['health-checks', 'upstreams', 'exposed-paths', 'addresses', 'metadata'];
const nodeTabs = ['health-checks', 'service-instances', 'round-trip-time', 'lock-sessions', 'metadata'];

/** @type {Record<string, (parts: string[]) => Target | false | undefined>} by Consul's section */
const translators = {
  services([name, tab, ...rest]) {
    if (tab === 'instances' && rest.length >= 2) {
      const [node, ...id] = rest.length > 2 && instanceTabs.includes(rest.at(-1)) ? rest.slice(0, -1) : rest;
      return { section: 'services', name, params: { node, id: id.join('/') } };
    }
    return Object.hasOwn(serviceTabs, tab) && { section: 'services', name, params: serviceTabs[tab] ? { tab: serviceTabs[tab] } : {} };
  },
  nodes: ([name, tab]) => nodeTabs.includes(tab) && { section: 'nodes', name },
  kv(parts) {
    const path = parts.slice(0, -1).join('/');
    if (parts.at(-1) === 'create') return { section: 'kv', name: path && `${path}/`, params: { new: 'yes' } };
    return parts.at(-1) === 'edit' && path !== '' && { section: 'kv', name: path };
  },
  acls: ([kind, name]) => ({ section: kind || 'tokens', ...(name === 'create' ? { params: { new: 'yes' } } : { name }) }),
};

/**
 * Returns the page that matches one of Consul's, unless the address is not one of those.
 * @param {string} section
 * @param {string} name the rest of the path
 * @returns {Target | false | undefined}
 */
export const fromConsul = (section, name) => Object.hasOwn(translators, section) && translators[section](name.split('/'));
