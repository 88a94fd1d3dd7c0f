// Intentions: all of them, those of one service, and the page of one.

import { h } from '../dom.js';
import { unsavedBadge } from '../form.js';
import { count } from '../format.js';
import { list } from '../list.js';
import { entryHref } from '../mesh/entries.js';
import {
  deleteIntentionButton, describeIntention, endsOf, intentionEditor, intentionForm, intentionHref, intentionQuery,
  mayChangeIntention, parseEnds, sourceName,
} from '../mesh/intention_editor.js';
import { describePermission } from '../mesh/permissions.js';
import { mayAny } from '../rights.js';
import { href, navigate, param } from '../route.js';
import { missingPage } from '../sections.js';
import { emptyBecause, loading } from '../states.js';
import { badge, blank, facts, heading, link, notice, panel } from '../widgets.js';

const crumbs = () => [link('intentions', '', 'Intentions')];
const everyIntention = { path: '/v1/connect/intentions' };

/** @param {string} name a destination, or what Consul's links have there @returns {import('../sections.js').Page} */
export function openIntentions(name) {
  if (!name) return intentionsPage();
  if (param('source')) return intentionPage(parseEnds(param('source'), name));
  if (name === 'create') return newIntentionPage();
  if (/^[\da-f-]{36}$/i.test(name)) return intentionByIDPage(name);
  // Each half is [PARTITION:]NAMESPACE:NAME, and a peer's source starts with peer:PEER.
  const parts = name.split(':');
  if (parts.length < 4) return missingPage();
  const Peer = parts[0] === 'peer' ? parts[1] : '';
  return intentionPage({ Source: parts.at(parts.length > 4 ? -4 : -3), Peer, Destination: parts.at(-1) });
}

/** @param {string} name @param {string} [peer] */
function serviceName(name, peer) {
  return h('span', null, name === '*' ? 'All services (*)' : name, peer && [' ', badge(`peer ${peer}`)]);
}

function intentionList(items, result) {
  return list({
    noun: 'intentions',
    items,
    key: (i) => `${sourceName(i.SourceName, i.SourcePeer)}\n${i.DestinationName}`,
    words: (i) => [i.SourceName, i.SourcePeer, i.DestinationName, i.Action, i.Description, i.Permissions?.map(describePermission)],
    columns: {
      Source: (i) => h('a', { href: intentionHref(endsOf(i)) }, serviceName(i.SourceName, i.SourcePeer)),
      Destination: (i) => (i.DestinationName === '*'
        ? serviceName('*') : h('a', { href: href('services', i.DestinationName, { tab: 'topology' }) }, i.DestinationName)),
      Action: describeIntention,
      Precedence: (i) => i.Precedence,
      Description: (i) => h('span.muted', null, i.Description),
    },
    empty: blank('intentions', 'No intentions', emptyBecause('Where no intention applies, the default policy decides.', result)),
  });
}

/** @param {Record<string, string>} [params] */
const newButton = (params) => h('a.button.primary', { href: href('intentions', 'create', params) }, 'New intention');

function intentionsPage() {
  const draw = ({ intentions }, results) => [
    heading({ title: 'Intentions', badges: badge(count(intentions.length, 'intention')), actions: mayAny('intentions', 'write') && newButton() }),
    intentionList(intentions, results.intentions),
  ];
  return { title: 'Intentions', queries: { intentions: everyIntention }, draw };
}

/** @param {string} service */
export function intentionsTab(service) {
  const matching = (by) => ({ path: '/v1/connect/intentions/match', params: { by, name: service } });
  const draw = ({ inbound, outbound }, results) => {
    const coversItself = (i) => i.DestinationName === '*' || i.DestinationName.toLowerCase() === service.toLowerCase();
    return [
      h('div.title', null, h('p.muted', null, `Those to ${service}, then those from it, each in the order in which they are tried.`),
        h('div.actions', null, mayChangeIntention(service) && newButton({ destination: service }))),
      // An intention that covers both ends is in both answers.
      intentionList([...inbound[service], ...outbound[service].filter((i) => !coversItself(i))], results.inbound),
    ];
  };
  return { queries: { inbound: matching('destination'), outbound: matching('source') }, draw };
}

/** @param {import('../mesh/intention_editor.js').Ends} ends */
function intentionPage(ends) {
  const editor = intentionEditor(ends);
  const title = `${sourceName(ends.Source, ends.Peer)} → ${ends.Destination}`;
  const draw = ({ intention }) => {
    editor.follow(intention);
    const { record } = editor;
    const editable = mayChangeIntention(ends.Destination);
    return [
      heading({
        title,
        crumbs: crumbs(),
        badges: [record && badge(`precedence ${intention?.Precedence ?? '…'}`), unsavedBadge(editor)],
        actions: record && editable && [
          h('a.button', { href: entryHref('service-intentions', ends.Destination) }, 'Edit as text'),
          deleteIntentionButton(editor, () => navigate(href('intentions'))),
        ],
      }),
      !record && !editor.conflict && notice('info', 'This intention does not exist', 'One of lower precedence decides, or else the default policy.'),
      editable && intentionForm(editor),
      !editable && record && panel('Intention', facts([['Action', describeIntention(record)], ['Description', record.Description]]),
        h('span.muted', null, 'Your token may not change it.')),
    ];
  };
  return { title, queries: { intention: intentionQuery(ends) }, draw };
}

function intentionByIDPage(id) {
  const { pathname } = location;
  const draw = ({ intention }) => {
    if (!intention) return blank('search', 'There is no such intention', 'It may have been deleted.', h('a.button', { href: href('intentions') }, 'Show all'));
    queueMicrotask(() => location.pathname === pathname && navigate(intentionHref(endsOf(intention)), { replace: true }));
    return loading();
  };
  return { title: 'Intention', queries: { intention: { path: `/v1/connect/intentions/${id}` } }, draw };
}

function newIntentionPage() {
  const saved = (intention) => navigate(intentionHref(endsOf(intention)), { replace: true });
  const editor = intentionEditor({ Source: '', Peer: '', Destination: param('destination') }, { isNew: true, saved });
  const draw = ({ services = [] }) => [
    heading({ title: 'New intention', crumbs: crumbs(), badges: unsavedBadge(editor) }),
    mayAny('intentions', 'write') ? intentionForm(editor) : blank('lock', 'Your token does not allow this', 'It may not change any intention.'),
    h('datalist', { id: 'service-names' }, suggestions(services, editor.form).map((name) => h('option', { key: name }, name))),
  ];
  return { title: 'New intention', queries: { services: { path: '/v1/summary/services', optional: true } }, draw };
}

/** Returns a few names for each field, so that thousands are not drawn again at each key. */
function suggestions(services, form) {
  const names = services.map(({ Name }) => Name).filter((name) => !name.endsWith('-sidecar-proxy'));
  return [...new Set([form.Source, form.Destination].flatMap((typed) => names.filter((name) => name.includes(typed)).slice(0, 30)))];
}
