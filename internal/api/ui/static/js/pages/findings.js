// All that the doctor finds, grouped, and what is drained.

import { h } from '../dom.js';
import { count, number } from '../format.js';
import { icon } from '../icons.js';
import { list } from '../list.js';
import { none } from '../states.js';
import { ago, command, heading, link, statuses } from '../widgets.js';
import { drainsPanel, drainsQuery } from './drain.js';

const shownNodes = 12;

/** @type {import('../live.js').Query} */
export const doctorQuery = { path: '/v1/operator/doctor', everyMs: 3000 };

/** @param {{Severity: string}[]} findings */
export const worstFirst = (findings) => findings.toSorted((a, b) => statuses.indexOf(a.Severity) - statuses.indexOf(b.Severity));

// The doctor puts a command within a sentence between backquotes.
const withCode = (text) => text.split('`').map((part, i) => (i % 2 ? h('code', null, part) : part));

/** @param {object} finding the doctor's, which is about all the agents that have the same trouble */
export function finding({ Code, Severity, Summary, Detail, Nodes, Command }) {
  const links = (names) => h('div.nodes', null, names.map((name) => link('nodes', name)));
  const nodes = Nodes ?? [];
  return h('div.notice', { class: Severity, key: `${Code} ${nodes[0]}` }, icon(Severity),
    h('div', null, h('strong', null, Summary), h('p', null, withCode(Detail)),
      links(nodes.slice(0, shownNodes)),
      nodes.length > shownNodes && h('details', null, h('summary', null, `${number(nodes.length - shownNodes)} more`), links(nodes.slice(shownNodes))),
      Command && command(Command)));
}

/** @returns {import('../sections.js').Page} */
export function findingsPage() {
  const draw = ({ report }, results) => {
    const group = (title, param, findings) => list({
      title,
      param,
      noun: 'findings',
      items: worstFirst(findings ?? []),
      words: (f) => [f.Code, f.Summary, f.Detail, f.Nodes],
      rows: (items) => h('div.findings', null, items.map(finding)),
      empty: h('p.nothing', null, none(results.report, 'Nothing found')),
    });
    const total = report.Findings.length + (report.Fleet?.length ?? 0);
    return [
      heading({ title: 'Findings', badges: h('span.muted', null, `${count(total, 'finding')}, as ${report.Agent} saw it `, ago(results.report.at)) }),
      group('The servers and this agent', 'servers', report.Findings),
      group('The rest of the fleet', 'fleet', report.Fleet),
      drainsPanel(results.drains),
    ];
  };
  return { title: 'Findings', queries: { report: doctorQuery, drains: drainsQuery }, draw };
}
