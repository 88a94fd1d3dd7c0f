// Opens the page that the address names, follows its queries and draws it.

import { request, signedInAs } from './api.js';
import { h, patch } from './dom.js';
import { onKey } from './keyboard.js';
import { follow } from './live.js';
import { forgetRights, withRights } from './rights.js';
import { agent, currentRoute, navigate } from './route.js';
import { missingPage, sections } from './sections.js';
import { applyTheme, sidebar } from './shell.js';
import { caveat, connection, loading, obstacle } from './states.js';

const app = h('div.app');
let datacenters = [];
let focusPending = false; // until a new page is first drawn
let following = new AbortController();
/** @type {import('./sections.js').Page} */
let page;
/** @type {Record<string, import('./live.js').Result>} */
let results;

function open() {
  const { datacenter, section, name } = currentRoute();
  page = (sections.get(section)?.open ?? missingPage)(name);
  results = Object.fromEntries(Object.keys(page.queries ?? {}).map((query) => [query, {}]));
  document.title = `${page.title} · ${datacenter} · Muster`;
  followQueries();
  focusPending = true;
  draw();
  scrollTo(0, 0);
}

// Browsers allow six connections to one agent, for all tabs together. A hidden
// tab gives its blocking queries up, so that it does not starve the others.
function followQueries() {
  following.abort();
  if (document.hidden) return;
  following = new AbortController();
  for (const [name, query] of Object.entries(page.queries ?? {})) {
    follow(query, following.signal, (result) => {
      results[name] = result;
      draw();
    });
  }
}

function draw() {
  const needed = Object.keys(results).filter((name) => !page.queries[name].optional).map((name) => results[name]);
  const data = Object.fromEntries(Object.entries(results).map(([name, result]) => [name, result.data]));
  let standIn = obstacle(needed);
  const { drawn: [side, content], complete } = withRights(() => [
    sidebar(currentRoute(), datacenters, connection(needed)),
    !standIn && [caveat(needed), page.draw(data, results)],
  ]);
  if (focusPending && !complete) standIn ??= loading();
  patch(app, [side, h('main', { tabindex: -1, key: location.pathname }, standIn ?? content)]);
  if (focusPending && !standIn) {
    focusPending = false;
    (app.querySelector('[autofocus]') ?? app.querySelector('main')).focus({ preventScroll: true });
  }
}

let secret = signedInAs()?.SecretID;

// Nothing that one token could see may stay on the screen under another.
function onTokenChange() {
  if (secret === signedInAs()?.SecretID) return;
  secret = signedInAs()?.SecretID;
  if (!secret) dispatchEvent(new Event('signout'));
  forgetRights();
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
document.body.append(app, h('div.toasts', { role: 'status' }));
addEventListener('popstate', open);
addEventListener('storage', onTokenChange);
addEventListener('redraw', draw);
addEventListener('click', onClick);
addEventListener('keydown', onKey);
document.addEventListener('visibilitychange', followQueries);
open();
findDatacenters();
setInterval(findDatacenters, 60_000);
