// The sections of the UI, in the order of the menu.

import { h } from './dom.js';
import { href } from './route.js';
import { accessSections } from './sections/access.js';
import { catalogSections } from './sections/catalog.js';
import { meshSections } from './sections/mesh.js';
import { storeSections } from './sections/store.js';
import { blank } from './widgets.js';

/**
 * @typedef {object} Page
 * @property {string | ((data: Record<string, any>) => string)} title
 * @property {(data: Record<string, any>) => string | false | undefined} [movedTo] an address to go to instead, once the data tells
 * @property {Record<string, import('./live.js').Query>} [queries]
 * @property {(data: Record<string, any>, results: Record<string, import('./live.js').Result>) => import('./dom.js').Content} draw
 *   gets each query's data under its name, and its whole result likewise
 */

/**
 * @typedef {object} Section
 * @property {(name: string) => Page} open
 * @property {string} [label] puts it in the menu
 * @property {string} [icon]
 * @property {string} [shortcut] the key that follows "g"
 * @property {() => boolean} [offered] whether the menu has it now
 */

const groups = { '': catalogSections, Store: storeSections, Mesh: meshSections, Access: accessSections };

/** @type {Map<string, Section>} */
export const sections = new Map(Object.values(groups).flatMap(Object.entries));

/** @returns {[string, [string, Section][]][]} the sections on offer, under each group's title */
export function menu() {
  const offered = ([, section]) => section.label && (section.offered?.() ?? true);
  return Object.entries(groups).map(([title, group]) => [title, Object.entries(group).filter(offered)]);
}

/** @returns {Page} */
export function missingPage() {
  const draw = () => blank('search', 'There is no such page', 'The link may be mistyped.',
    h('a.button', { href: href('overview') }, 'Go to the overview'));
  return { title: 'No such page', draw };
}
