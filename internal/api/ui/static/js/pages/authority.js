// The roots of the mesh's certificate authority, and when they end.

import { h } from '../dom.js';
import { count, span } from '../format.js';
import { badge, blank, command, copyButton, facts, heading, mono, notice, panel, time } from '../widgets.js';

// As the doctor does, warn 30 days ahead, or for the last tenth of a shorter life.
const noticeMs = 30 * 24 * 3600 * 1000;
const noticeShare = 10;
const everyMs = 3000; // a blocking query would leave the time that remains standing still
const yearMs = 365.25 * 24 * 3600 * 1000;

/** Returns when a root stops being trusted: at its expiry, or sooner if it has been replaced. */
const endOf = ({ NotAfter, TrustedUntil }) => (TrustedUntil && Date.parse(TrustedUntil) < Date.parse(NotAfter) ? TrustedUntil : NotAfter);
const msLeft = (root) => Date.parse(endOf(root)) - Date.now();

/** @returns {import('../widgets.js').Status} */
function statusOf(root) {
  if (msLeft(root) <= 0) return 'critical';
  const life = Date.parse(root.NotAfter) - Date.parse(root.NotBefore);
  return msLeft(root) <= Math.min(noticeMs, life / noticeShare) ? 'warning' : 'passing';
}

function ending(root) {
  const ms = Math.abs(msLeft(root));
  const length = ms < 2 * yearMs ? span(ms * 1e6) : `${(ms / yearMs).toFixed(1)} years`;
  return msLeft(root) > 0 ? `ends in ${length}` : `ended ${length} ago`;
}

/** @returns {import('../sections.js').Page} */
export function authorityPage() {
  const draw = ({ roots: { TrustDomain, Roots } }) => {
    const active = Roots.find((root) => root.Active);
    return [
      heading({ title: 'Certificate authority', badges: badge(count(Roots.length, 'root')) }),
      active && statusOf(active) !== 'passing' && notice(statusOf(active), `The active root ${ending(active)}`,
        'No certificate is valid past the end of its root. Set a new one with "muster connect ca set-config".'),
      !active && h('section.panel', null, blank('authority', 'No active root', 'The authority is not set up yet. The doctor says why.', command('muster doctor'))),
      TrustDomain && panel('Mesh', facts([['Trust domain', [mono(TrustDomain), copyButton(TrustDomain, 'trust domain')]]])),
      Roots.toSorted((a, b) => b.Active - a.Active).map(rootPanel),
    ];
  };
  return { title: 'Certificate authority', queries: { roots: { path: '/v1/connect/ca/roots', params: { stale: '' }, everyMs } }, draw };
}

function rootPanel(root) {
  const trusted = root.TrustedUntil ? 'replaced, and still trusted' : 'trusted';
  const inactive = msLeft(root) > 0 ? trusted : 'no longer trusted';
  return h('section.panel.root', { key: root.ID },
    h('header', null, h('h2', null, root.Name),
      badge(root.Active ? 'active' : inactive, root.Active && 'accent'), badge(ending(root), root.Active && statusOf(root))),
    facts([
      ['Valid from', time(root.NotBefore)],
      ['Expires', time(root.NotAfter)],
      ['Trusted until', root.TrustedUntil && time(root.TrustedUntil)],
      ['Key', `${root.PrivateKeyType.toUpperCase()} ${root.PrivateKeyBits}`],
      ['Intermediates', root.IntermediateCerts?.length],
      ['ID', mono(root.ID)],
    ]),
    h('details', null, h('summary', null, 'Certificate'), h('div', null, h('pre', null, root.RootCert), copyButton(root.RootCert, 'certificate'))));
}
