// The doctor's findings, the catalog's health in figures, the servers and recent history.

import { signedInAs } from '../api.js';
import { h } from '../dom.js';
import { count, number } from '../format.js';
import { currentRoute, href } from '../route.js';
import { gap, loginLink, none } from '../states.js';
import { heading, link, notice, panel, worst } from '../widgets.js';
import { doctorQuery, finding, worstFirst } from './findings.js';
import { timeline } from './history.js';
import { migrationNotice, migrationQuery } from './migration.js';
import { serversPanel } from './servers.js';

const recentEvents = 6;
const shownFleetFindings = 3;

/** Any token may open it, since it is drawn with whatever that token can read. @returns {import('../sections.js').Page} */
export function overviewPage() {
  const draw = ({ report, services, nodes, events, migration }, results) => {
    const figures = { Services: services && serviceTally(services), Instances: services && instanceTally(services), Nodes: nodes && nodeTally(nodes) };
    const fleet = worstFirst(report?.Fleet ?? []);
    return [
      heading({ title: 'Overview' }),
      report ? [verdict(report, figures, results), report.Findings.map(finding)] : noReport(results.report),
      fleet.slice(0, shownFleetFindings).map(finding),
      fleet.length > shownFleetFindings && link('findings', '', `${count(fleet.length - shownFleetFindings, 'more finding')} about the fleet`),
      migrationNotice(migration),
      h('div.tiles', null,
        tile('services', 'Services', figures.Services, results.services),
        tile('services', 'Instances', figures.Instances, results.services),
        tile('nodes', 'Nodes', figures.Nodes, results.nodes)),
      report && serversPanel(report, results.report),
      events?.length > 0 && panel('Recent history', timeline(events.slice(-recentEvents)), link('history', '', 'All history')),
    ];
  };
  const queries = {
    report: { ...doctorQuery, optional: true },
    services: { path: '/v1/summary/services', optional: true },
    nodes: { path: '/v1/summary/nodes', optional: true },
    events: { path: '/v1/operator/history', optional: true },
    migration: { ...migrationQuery, params: { stale: '' }, everyMs: 10_000, optional: true },
  };
  return { title: 'Overview', queries, draw };
}

// "Healthy" is said of the whole datacenter only if all of it was seen, just now, and none of it fails.
function verdict(report, figures, results) {
  if (report.Findings.length > 0 || gap(results.report) === 'unknown') return null;
  const { datacenter } = currentRoute();
  const failing = (tally, noun) => tally && tally.Critical + tally.Warning > 0 && count(tally.Critical + tally.Warning, noun);
  const ailing = [failing(figures.Nodes, 'node'), failing(figures.Instances, 'instance')].filter(Boolean);
  const gaps = [gap(results.services), gap(results.nodes)];
  const servers = (text) => notice('info', `The servers of ${datacenter} are healthy`, text);
  if (ailing.length > 0) return servers(`Checks are failing on ${ailing.join(' and ')}.`);
  if (report.Fleet?.length > 0) return servers('What follows is about the rest of the fleet.');
  if (gaps.includes('hidden')) return servers('You may not see the health of every node and service.');
  if (gaps.includes('unknown')) return servers('The health of nodes and services is not known yet.');
  return notice('passing', `${datacenter} is healthy`, 'The doctor finds nothing wrong, and every check passes.');
}

function noReport({ failure }) {
  if (!failure) return notice('info', 'The doctor is examining the cluster', 'That takes up to 5 s when servers do not answer.');
  if (failure.status !== 403) return notice('warning', 'The doctor could not be asked', failure.message);
  return notice('info', 'The health of the servers is not shown', failure.message, !signedInAs() && loginLink('a.button'));
}

/** @param {import('../widgets.js').Tally[]} tallies @returns {import('../widgets.js').Tally} how many have each status as their worst */
function countByWorst(tallies) {
  const having = (status) => tallies.filter((tally) => worst(tally) === status).length;
  return { Passing: having('passing'), Warning: having('warning'), Critical: having('critical') };
}

const serviceTally = (services) => countByWorst(services.map((service) => service.Instances));
const nodeTally = (nodes) => countByWorst(nodes.map((node) => node.Checks));

function instanceTally(services) {
  const sum = (status) => services.reduce((total, service) => total + service.Instances[status], 0);
  return { Passing: sum('Passing'), Warning: sum('Warning'), Critical: sum('Critical') };
}

function tile(section, label, tally, result) {
  const { Passing = 0, Warning = 0, Critical = 0 } = tally ?? {};
  const figure = (n, status) => n > 0 && h('span.figure', { class: status }, count(n, status, status));
  return h('a.tile', { href: href(section), key: label },
    h('span.muted', null, label),
    h('strong', null, tally ? number(Passing + Warning + Critical) : '–'),
    h('span.figures', null, Critical + Warning ? [figure(Critical, 'critical'), figure(Warning, 'warning')] : none(result, 'None failing')));
}
