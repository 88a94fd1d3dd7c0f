// Opens the page that the address names, follows its queries and draws it.

import { request, signedInAs } from './api.js';
import { closeDialogs } from './dialog.js';
import { h, patch } from './dom.js';
import { drafts } from './drafts.js';
import { onKey } from './keyboard.js';
import { follow } from './live.js';
import { pulse, watchPulse } from './pulse.js';
import { forgetRights, withRights } from './rights.js';
import { agent, currentRoute, navigate, rememberScroll, translateAddress } from './route.js';
import { missingPage, sections } from './sections.js';
import { applyTheme, sidebar } from './shell.js';
import { caveat, connection, loading, obstacle, staleness } from './states.js';
import { blank } from './widgets.js';

// How long a new page waits for its optional queries, so that it appears whole.
const settleMs = 500;

const app = h('div.app');
const toasts = h('div.toasts', { role: 'status' });
let datacenters = [];
let secret = signedInAs()?.SecretID;
let arriving = false; // until a new page is first drawn
let settled = false; // once settleMs have passed
let settling;
let following = new AbortController();
let pulsing = new AbortController();
let pulseDatacenter;
/** @type {import('./sections.js').Page} */
let page;
/** @type {Record<string, import('./live.js').Result>} */
let results;

function open() {
  closeDialogs();
  translateAddress();
  const { datacenter, section, name } = currentRoute();
  page = (sections.get(section)?.open ?? missingPage)(name);
  results = Object.fromEntries(Object.keys(page.queries ?? {}).map((query) => [query, {}]));
  if (datacenter !== pulseDatacenter) {
    pulseDatacenter = datacenter;
    pulse.trouble = pulse.goodAt = undefined;
    followPulse();
  }
  followQueries();
  arriving = true;
  settled = false;
  clearTimeout(settling);
  settling = setTimeout(() => {
    settled = true;
    if (arriving) draw();
  }, settleMs);
  draw();
}

// A hidden tab follows nothing, and catches up when it is shown.
function followQueries() {
  following.abort();
  if (document.hidden) return;
  following = new AbortController();
  for (const [name, query] of Object.entries(page.queries ?? {})) {
    follow(query, results[name], following.signal, (result) => {
      results[name] = result;
      const address = page.movedTo?.(dataOf(results));
      if (address) navigate(address, { replace: true });
      else draw();
    });
  }
}

function followPulse() {
  pulsing.abort();
  if (document.hidden) return;
  pulsing = new AbortController();
  watchPulse(pulsing.signal, () => {
    if (!pulse.trouble) followQueries(); // they may be waiting on what has just failed
    draw();
  });
}

const dataOf = (byName) => Object.fromEntries(Object.entries(byName).map(([name, result]) => [name, result.data]));

function draw() {
  const all = Object.values(results);
  const needed = Object.keys(results).filter((name) => !page.queries[name].optional).map((name) => results[name]);
  const route = currentRoute();
  const { drawn: [side, blocker, content], complete } = withRights(() => {
    const blocker = obstacle(needed);
    return [sidebar(route, datacenters, connection(all)), blocker, !blocker && [caveat(all), drawPage()]];
  });
  const whole = settled || all.every((result) => result.data !== undefined || result.failure);
  const standIn = blocker ?? (arriving && !(complete && whole) ? loading() : null);
  const title = typeof page.title === 'function' ? page.title(dataOf(results)) : page.title;
  document.title = `${title} · ${route.datacenter} · Muster`;
  patch(app, [side, h('main', { tabindex: -1, key: location.pathname, 'data-stale': Boolean(staleness(all)) }, standIn ?? content)]);
  if (arriving && !standIn) arrive();
}

// If drawing fails, the last picture must not stay as though it were current.
function drawPage() {
  try {
    return page.draw(dataOf(results), results);
  } catch (error) {
    reportError(error);
    return blank('critical', 'This page could not be drawn', error.message);
  }
}

function arrive() {
  arriving = false;
  (app.querySelector('[autofocus]') ?? app.querySelector('main')).focus({ preventScroll: true });
  app.querySelector('.menu [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
  scrollTo(0, history.state?.scrollY ?? 0);
  performance.mark('drawn');
}

// Nothing that one token could see may stay in a tab under another.
function onTokenChange() {
  if (secret === signedInAs()?.SecretID) return;
  secret = signedInAs()?.SecretID;
  drafts(); // drops those of the old token
  dispatchEvent(new Event('signout'));
  forgetRights();
  toasts.replaceChildren();
  app.replaceChildren();
  open();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = event.target.closest('a[href]');
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (link && plain && link.origin === location.origin && link.pathname.startsWith(agent.path)) {
    event.preventDefault();
    navigate(link.href);
  }
}

async function findDatacenters() {
  try {
    datacenters = (await request('GET', '/v1/catalog/datacenters', { params: { dc: agent.datacenter } })).data ?? [];
    draw();
  } catch {
    // The page reports trouble with the agent. Here it only means no choice for now.
  }
}

applyTheme();
history.scrollRestoration = 'manual'; // the browser would try before the data is there
document.body.append(app, toasts);
addEventListener('popstate', open);
addEventListener('scrollend', () => arriving || rememberScroll());
addEventListener('storage', onTokenChange);
addEventListener('pageshow', onTokenChange); // a page that was kept for Back hears no storage events
addEventListener('rightschange', followQueries);
addEventListener('redraw', draw);
addEventListener('click', onClick);
addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', () => {
  followPulse();
  followQueries();
});
open();
findDatacenters();
setInterval(() => document.hidden || findDatacenters(), 60_000);
