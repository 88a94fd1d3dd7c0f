// The small pieces that pages are made of.

import { toast } from './dialog.js';
import { h } from './dom.js';
import { age, moment, number } from './format.js';
import { icon } from './icons.js';
import { href } from './route.js';

/** @typedef {import('./dom.js').Content} Content */
/** @typedef {'passing' | 'warning' | 'critical'} Status */
/** @typedef {{Passing: number, Warning: number, Critical: number}} Tally */

/** @param {Tally} tally @returns {Status} */
export const worst = ({ Critical, Warning }) => (Critical ? 'critical' : Warning ? 'warning' : 'passing');

/** From worst to best. */
export const statuses = ['critical', 'warning', 'passing'];

/** @param {{Status: Status}[]} items @returns {Tally} */
export function tallyOf(items) {
  const having = (status) => items.filter((item) => item.Status === status).length;
  return { Passing: having('passing'), Warning: having('warning'), Critical: having('critical') };
}

/** An icon whose shape, and not only its colour, tells the status. @param {Status} status */
export const mark = (status) => h('span.mark', { class: status, role: 'img', 'aria-label': status, title: status }, icon(status));

/** @param {string} text @param {Status | 'accent'} [tone] */
export const badge = (text, tone) => h('span.badge', { class: tone }, text);

/** Shows a tally as a bar and as numbers. @param {Tally} tally */
export function healthBar(tally) {
  const parts = ['Passing', 'Warning', 'Critical'].filter((name) => tally[name]);
  const segment = (name) => {
    const element = h('span', { class: name.toLowerCase() });
    element.style.flexGrow = tally[name];
    return element;
  };
  return h('span.health', null,
    h('span.bar', null, parts.map(segment)),
    parts.map((name) => h('span.figure', { class: name.toLowerCase() }, `${number(tally[name])} ${name.toLowerCase()}`)));
}

/** @param {string[] | null} [list] */
export function tags(list, most = 5) {
  const all = list ?? [];
  return h('span.tags', null,
    all.slice(0, most).map((tag) => h('span.tag', null, tag)),
    all.length > most && h('span.muted', null, `+${number(all.length - most)}`));
}

/** @param {string} section @param {string} name */
export const link = (section, name, text = name) => h('a', { href: href(section, name) }, text);

/** Links to a node by its ID if it has one, since a name can pass to another machine. @param {string} name @param {string} [id] */
export const nodeLink = (name, id) => link('nodes', id || name, name);

/** @param {string} service @param {string} node its ID, or else its name @param {string} id */
export const instanceLink = (service, node, id, text = id) => h('a', { href: href('services', service, { node, id }) }, text);

/** @param {string} value in RFC 3339 */
export const time = (value) => h('time', { datetime: value, title: value }, moment(value));

/** Shows the time since a moment, and keeps counting. @param {string | number} value */
export const elapsed = (value) => h('time.elapsed', { datetime: new Date(value).toISOString(), title: moment(value) }, age(value));

/** @param {string | number} value */
export const ago = (value) => h('span', null, elapsed(value), ' ago');

setInterval(() => {
  for (const element of document.querySelectorAll('time.elapsed')) element.textContent = age(element.dateTime);
}, 1000);

/** @param {string} text */
export const mono = (text) => h('span.mono', null, text);

/** Browsers give the clipboard only to HTTPS and localhost. @param {string} text @param {string} what */
export function copyButton(text, what) {
  const onclick = () => navigator.clipboard.writeText(text).then(() => toast(`Copied the ${what}.`), (error) => toast(error.message, 'critical'));
  return navigator.clipboard && h('button.quiet', { type: 'button', onclick, title: 'Copy', 'aria-label': `Copy the ${what}` }, icon('copy'));
}

/** @param {string} text a shell command */
export const command = (text) => h('div.command', null, h('code', null, text), copyButton(text, 'command'));

/** @param {{title: Content, crumbs?: Content[], badges?: Content, actions?: Content}} parts */
export function heading({ title, crumbs, badges, actions }) {
  return h('header.heading', null,
    crumbs && h('nav.crumbs', { 'aria-label': 'Breadcrumb' }, crumbs),
    h('div.title', null, h('h1', null, title), badges, h('div.actions', null, actions)));
}

/** @param {{label: string, href: string, current: boolean}[]} tabs */
export function tabBar(tabs) {
  return h('nav.tabs', { 'aria-label': 'Views' }, tabs.map((tab) => h('a', { href: tab.href, key: tab.label, 'aria-current': tab.current && 'page' }, tab.label)));
}

/** @param {string} title @param {Content} content @param {Content} [aside] */
export const panel = (title, content, aside) => h('section.panel', { key: title }, h('header', null, h('h2', null, title), aside), content);

/** Lists labelled values, leaving out the empty ones. @param {[string, Content][]} pairs */
export function facts(pairs) {
  return h('dl.facts', null, pairs.filter(([, value]) => value).map(([label, value]) => h('div', null, h('dt', null, label), h('dd', null, value))));
}

/** @param {string} title @param {Record<string, string> | null} [meta] */
export function metaPanel(title, meta) {
  const pairs = Object.entries(meta ?? {}).filter(([, value]) => value);
  return pairs.length > 0 && panel(title, facts(pairs.map(([key, value]) => [key, mono(value)])));
}

/** @param {Status | 'info'} tone @param {string} title @param {Content} text @param {Content} [actions] */
export function notice(tone, title, text, actions) {
  return h('div.notice', { class: tone, role: tone === 'info' || tone === 'passing' ? 'status' : 'alert', key: `${tone} ${title}` },
    icon(tone), h('div', null, h('strong', null, title), h('p', null, text)), h('div.actions', null, actions));
}

/** Stands where there is nothing to show, and says why. @param {string} picture an icon's name */
export function blank(picture, title, text, ...more) {
  return h('div.blank', null, icon(picture), h('h2', null, title), h('p', null, text), more);
}

/** @param {string} label @param {Content} control */
export const field = (label, control) => h('label.field', null, h('span', null, label), control);

/** Returns a form's handler that keeps the browser from submitting it. @param {() => void} action */
export const submitting = (action) => (event) => {
  event.preventDefault();
  action();
};

/** Returns a text control that edits form[name]. @param {'input' | 'textarea'} tag @param {object} form @param {string} name */
export function bound(tag, form, name, props) {
  const oninput = (event) => { form[name] = event.target.value; };
  return h(tag, { name, value: form[name], oninput, spellcheck: 'false', autocomplete: 'off', ...props });
}
