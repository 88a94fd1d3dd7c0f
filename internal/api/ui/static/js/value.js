// A stored value as text that can be edited without changing any other byte.

/**
 * @typedef {object} Entry
 * @property {string} ModifyIndex
 * @property {string} key as the agent spells it
 * @property {string} flags
 * @property {string} [session] the holder of its lock
 * @property {Uint8Array} bytes
 * @property {string | null} text null if a text box would damage it
 * @property {string} newline what ends its lines
 */

// These are 64-bit numbers, which JavaScript's would round.
const wide = ['Flags', 'Index', 'ModifyIndex'];

/** Parses a reply about keys, with its flags and indexes as strings. @param {string} json */
export const parseExactly = (json) => JSON.parse(json, (name, value, { source }) => (wide.includes(name) ? source : value));

/** @param {string | null} base64 */
export const decode = (base64) => Uint8Array.from(atob(base64 ?? ''), (char) => char.charCodeAt(0));

/** Returns a value as text to read, or null if it is binary. @param {Uint8Array} bytes */
export function readable(bytes) {
  try {
    return bytes.includes(0) ? null : new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** Parses the reply to a read of one key. @param {string} json @returns {Entry} */
export function parseEntry(json) {
  const [{ Key, ModifyIndex, Flags, Session, Value }] = parseExactly(json);
  const bytes = decode(Value);
  const raw = new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
  const newline = raw.includes('\r\n') ? '\r\n' : '\n';
  const text = raw.replaceAll(/\r\n?/g, '\n'); // as a text box does
  const again = encode(text, newline);
  const intact = !raw.includes('\0') && again.length === bytes.length && again.every((byte, i) => byte === bytes[i]);
  return { ModifyIndex, key: Key, flags: Flags, session: Session, bytes, text: intact ? text : null, newline };
}

/** @param {string} text @param {string} [newline] */
export const encode = (text, newline = '\n') => new TextEncoder().encode(text.replaceAll('\n', newline));
