// A stored value as text that can be edited without changing any other byte.

/**
 * @typedef {object} Entry
 * @property {string} index its ModifyIndex
 * @property {string} flags
 * @property {string} [session] the holder of its lock
 * @property {Uint8Array} bytes
 * @property {string | null} text null if a text box would damage it
 * @property {string} newline what ends its lines
 */

/** Parses the reply to a read of one key. @param {string} json @returns {Entry} */
export function parseEntry(json) {
  // These are 64-bit numbers, which JavaScript's would round.
  const exactly = (name, value, { source }) => (name === 'Flags' || name === 'ModifyIndex' ? source : value);
  const [{ ModifyIndex, Flags, Session, Value }] = JSON.parse(json, exactly);
  const bytes = Uint8Array.from(atob(Value ?? ''), (char) => char.charCodeAt(0));
  const raw = new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
  const newline = raw.includes('\r\n') ? '\r\n' : '\n';
  const text = raw.replaceAll(/\r\n?/g, '\n'); // as a text box does
  const again = encode(text, newline);
  const intact = !raw.includes('\0') && again.length === bytes.length && again.every((byte, i) => byte === bytes[i]);
  return { index: ModifyIndex, flags: Flags, session: Session, bytes, text: intact ? text : null, newline };
}

/** @param {string} text @param {string} [newline] */
export const encode = (text, newline = '\n') => new TextEncoder().encode(text.replaceAll('\n', newline));
