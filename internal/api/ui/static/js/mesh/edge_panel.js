// The edge that is selected: what `connect explain` says of it, and its intention.

import { h } from '../dom.js';
import { icon } from '../icons.js';
import { href, param } from '../route.js';
import { badge, command, mark } from '../widgets.js';
import { edgeParams, outcomeOf } from './edges.js';
import { intentionEditor, intentionForm, intentionQuery, mayChangeIntention, parseEnds } from './intention_editor.js';

const explainEveryMs = 2000;

/** Whether the address selects an edge. @param {import('./edges.js').Edge} edge */
export function isSelected(edge) {
  const params = edgeParams(edge);
  return ['source', 'upstream', 'to', 'in'].every((name) => param(name) === (params[name] ?? ''));
}

/** Returns the queries and the drawing of the edge that the address selects, or null. @param {string} service */
export function edgePanel(service) {
  if (!param('source')) return null;
  const queries = {};
  if (param('explain')) {
    const params = { source: param('source'), destination: param('upstream') };
    queries.report = { path: '/v1/connect/explain', params, everyMs: explainEveryMs, optional: true };
  }
  const ends = param('decider') && parseEnds(param('source'), param('decider'));
  if (ends) queries.intention = { ...intentionQuery(ends), optional: true };
  const editor = ends && intentionEditor(ends);

  const draw = ({ topology, intention }, results) => {
    const edge = [...topology.Callers, ...topology.Callees].find(isSelected);
    // The steps stop at the first fault, which need not be the edge's worst.
    const isExplained = !results.report?.failure && results.report?.data?.Steps.some((step) => step.Summary === edge?.Reason);
    return h('div.selection', { tabindex: -1, autofocus: true },
      h('section.panel', null,
        h('header', null,
          h('h2', null, `${param('source')} → ${param('to')}`),
          edge && badge(outcomeOf(edge).label, outcomeOf(edge).tone),
          h('a.button', { href: href('services', service, { tab: 'topology' }) }, 'Close')),
        !isExplained && h('p.reason', null, edge?.Reason ?? 'This edge is no longer in the picture.'),
        results.report && steps(results.report)),
      editor && intention !== undefined && intentionPart(editor, ends, intention));
  };
  return { queries, draw };
}

/** @param {import('../live.js').Result} result */
function steps({ data, failure }) {
  if (failure || !data) return h('p.nothing.steps', null, failure ? `The path cannot be followed. ${failure.message}` : 'Following the path…');
  const marks = { ok: () => mark('passing'), wrong: () => mark('critical'), unknown: () => h('span.mark.unknown', { role: 'img', 'aria-label': 'unknown' }, icon('info')) };
  return h('ol.steps', { 'aria-label': 'What connect explain says' }, data.Steps.map((step) => h('li', null,
    marks[step.Status](),
    h('strong', null, step.Name),
    h('div', null, h('p', null, step.Summary), step.Command && command(step.Command)))));
}

function intentionPart(editor, ends, intention) {
  editor.follow(intention);
  if (!mayChangeIntention(ends.Destination)) return h('p.muted', null, `Your token may not change the intentions of ${ends.Destination}.`);
  return [h('h2', null, `${editor.record ? 'The' : 'A new'} intention from ${param('source')} to ${ends.Destination}`), intentionForm(editor)];
}
