// The sections about the mesh, and its tabs on a service's page.

/** @type {Record<string, import('../sections.js').Section>} */
export const meshSections = {};

/** @type {Record<string, import('../pages/service.js').Tab>} */
export const meshTabs = {};
