// Numbers and times as people read them.

/** @param {number} n */
export const number = (n) => n.toLocaleString('en');

/** @param {number} n @param {string} noun */
export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

/** @param {number} n */
export const bytes = (n) => (n < 1024 ? count(n, 'byte') : `${(n / 1024).toFixed(1)} KiB`);

/**
 * Writes a length of time, as the API gives it, in its two largest units.
 * @param {number} nanoseconds
 */
export function span(nanoseconds) {
  const seconds = Math.floor(nanoseconds / 1e9);
  const parts = [[seconds / 86400, 'd'], [(seconds / 3600) % 24, 'h'], [(seconds / 60) % 60, 'm'], [seconds % 60, 's']]
    .map(([n, unit]) => [Math.floor(n), unit]);
  const largest = parts.findIndex(([n]) => n > 0);
  if (largest < 0) return '0s';
  return parts.slice(largest, largest + 2).filter(([n]) => n > 0).map((part) => part.join('')).join(' ');
}

const moments = new Intl.DateTimeFormat(undefined, {
  year: 'numeric', month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23',
});

/** @param {string | number} time in RFC 3339, or as from Date.now() */
export const moment = (time) => moments.format(new Date(time));

/** Writes how long ago a time was. @param {string | number} time */
export const age = (time) => span(Math.max(0, Date.now() - new Date(time)) * 1e6);

/** @param {string} host @param {number} port */
export function hostPort(host, port) {
  if (!port) return host;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
