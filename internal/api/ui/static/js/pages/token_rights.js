// What a token may do, and which policy says so. The servers decide all of it.

import { h, redraw } from '../dom.js';
import { list } from '../list.js';
import { currentRoute, href, navigate, param } from '../route.js';
import { badge, blank, link, mono, panel, submitting } from '../widgets.js';

const named = ['key', 'service', 'intentions', 'node', 'session', 'agent', 'event', 'query'];
const whole = ['acl', 'operator', 'mesh', 'peering', 'keyring'];

/** Spells a rule's target as a policy does. */
function targetOf({ Resource, Name, Prefix }) {
  if (whole.includes(Resource)) return Resource;
  const block = `${Resource === 'intentions' ? 'service' : Resource}${Prefix ? '_prefix' : ''} ${JSON.stringify(Name)}`;
  return Resource === 'intentions' ? `${block} intentions` : block;
}

const accessBadge = (access) => badge(access, { deny: 'critical', write: 'accent' }[access]);

function sourceOf({ PolicyID, Name, Direct, Roles }) {
  const roles = (Roles ?? []).map((role, i) => [i > 0 && ', ', link('roles', role.ID, role.Name)]);
  return [
    PolicyID ? link('policies', PolicyID, Name) : Name,
    roles.length > 0 && h('span.muted', null, Direct ? ', also through the role ' : ' through the role ', roles),
  ];
}

/** Lists what each source says, with those that are overruled last. */
function contributions(rule, sources) {
  const overruled = ({ Access }) => Access !== rule.Access;
  return h('div.stack', null, rule.From.toSorted((a, b) => overruled(a) - overruled(b)).map((from) =>
    h('span', null, sourceOf(sources[from.Source]), overruled(from) && h('span.muted', null, ` says ${from.Access}, which is overruled`))));
}

/**
 * @param {string} id the token's accessor ID
 * @param {any} explanation
 * @param {import('../live.js').Result} [answer] to the question in the address
 */
export function drawRights(id, explanation, answer) {
  if (!explanation) return null; // the token has just been deleted
  const sources = explanation.Sources ?? [];
  const elsewhere = sources.filter((source) => !source.Applies);
  return [
    panel('Ask about one resource', [questionForm(id), answer && drawAnswer(answer)]),
    list({
      noun: 'rules',
      items: explanation.Rules ?? [],
      key: targetOf,
      words: (rule) => [targetOf(rule), rule.Access, rule.From.map((from) => sources[from.Source].Name)],
      columns: {
        Rule: (rule) => [h('code', null, targetOf(rule)), accessBadge(rule.Access)],
        'Given by': (rule) => contributions(rule, sources),
      },
      empty: blank('shield', 'No rules', 'No policy of this token has a rule that applies here.'),
    }),
    elsewhere.map((source) => h('p.muted', null, sourceOf(source), ` does not apply in ${currentRoute().datacenter}.`)),
    h('p.muted', null, 'A rule for the exact name wins, then the one with the longest prefix. ',
      explanation.DefaultAllow ? 'What no rule covers is allowed, except managing ACLs.' : 'What no rule covers is denied.'),
  ];
}

/** What is typed, by the address that it was typed at. It must survive a live update. */
let typed = {};

function questionForm(id) {
  if (typed.at !== location.pathname) typed = { at: location.pathname, resource: param('resource') || named[0], name: param('name') };
  const isWhole = whole.includes(typed.resource);
  const onsubmit = submitting(() => {
    navigate(href('tokens', id, { tab: 'rights', resource: typed.resource, name: whole.includes(typed.resource) ? '' : typed.name.trim() }));
  });
  const edits = (name) => ({
    name,
    value: typed[name],
    oninput: (event) => {
      typed[name] = event.target.value;
      redraw();
    },
  });
  return h('form.question', { onsubmit },
    h('select', { ...edits('resource'), 'aria-label': 'Resource' }, [...named, ...whole].map((resource) => h('option', null, resource))),
    !isWhole && h('input', { ...edits('name'), 'aria-label': 'Name', placeholder: 'Name', spellcheck: 'false', autofocus: Boolean(param('resource')) }),
    h('button', null, 'Ask'));
}

/** @param {import('../live.js').Result} answer */
function drawAnswer({ data, failure }) {
  if (failure) return h('p.form-error', { role: 'alert' }, failure.message);
  if (!data) return null;
  const { Read, Write, Rule } = data.Decision;
  const verdict = (allowed, access) => badge(`${allowed ? 'may' : 'may not'} ${access}`, allowed ? 'passing' : 'critical');
  return h('div.answer', { role: 'status' },
    h('div.tags', null, mono(`${param('resource')} ${param('name')}`), verdict(Read, 'read'), verdict(Write, 'write')),
    Rule
      ? [h('div.tags', null, 'Decided by', h('code', null, targetOf(Rule)), accessBadge(Rule.Access)), contributions(Rule, data.Sources)]
      : h('p', null, 'No rule covers it, so the default decides.'));
}
