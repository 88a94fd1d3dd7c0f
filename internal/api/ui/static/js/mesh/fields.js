// Finding a field in the text of an entry, which is JSON or HCL. The server
// parses the text. This only has to point at the right place in it.

/** @typedef {{start: number, end: number}} Range */
/** @typedef {Range & {path: string[], value: string}} Field its range is that of its key, or of the first token of a list's item */

const tokens = /"(?:[^"\\\n]|\\.)*"|#.*|\/\/.*|\/\*[^]*?(?:\*\/|$)|<<-?(\w+)\n[^]*?(?:\n\s*\1\b|$)|[\w.+-]+|[{}[\]:=]/g;
const comment = /^(#|\/[/*])/;

const unquote = (token) => token.replace(/^"|"$/g, '');

// The server takes a key in any case, with or without underscores.
const fold = (key) => unquote(key).replaceAll('_', '').toLowerCase();

/** Lists the fields of a text. Each block or object is numbered, as the item of a list that it may be. @param {string} text @returns {Field[]} */
function fieldsOf(text) {
  const fields = [];
  const blocks = new Map(); // how many each path has had
  const outer = [];
  let scope = { path: [], isList: false };
  let pending = null; // the field whose value comes next
  let assigned = false;
  const numbered = (path) => {
    const n = blocks.get(path.join('\n')) ?? 0;
    blocks.set(path.join('\n'), n + 1);
    return [...path, String(n)];
  };
  for (const { 0: token, index: start } of text.matchAll(tokens)) {
    const add = (path) => fields[fields.push({ path, start, end: start + token.length, value: '' }) - 1];
    if (comment.test(token)) continue;
    if (token === ':' || token === '=') {
      assigned = true;
      continue;
    }
    if (token === '}' || token === ']') {
      scope = outer.pop() ?? scope;
    } else if (token === '{' || token === '[') {
      let { path } = pending ?? scope;
      if (token === '{' && path.length > 0) ({ path } = add(numbered(path)));
      outer.push(scope);
      scope = { path, isList: token === '[' };
    } else if (scope.isList) {
      add(numbered(scope.path));
    } else if (assigned && pending) {
      pending.value = unquote(token);
    } else {
      pending = add([...(pending ?? scope).path, fold(token)]); // a second word is a block's label
      continue;
    }
    pending = null;
    assigned = false;
  }
  return fields;
}

/** Returns the value of a field at the top, such as Kind, or "". @param {string} text @param {string} key */
export const topValue = (text, key) => fieldsOf(text).find(({ path }) => path.length === 1 && path[0] === fold(key))?.value ?? '';

/** Returns the path that a server's error starts with, as in Routes[0].Match. @param {string} message */
function pathIn(message) {
  const [, cause = ''] = message.match(/^Invalid [\w -]+?(?: "(?:[^"\\]|\\.)*")?: (.*)/s) ?? [];
  const [, path = ''] = cause.match(/^'?([A-Z]\w*(?:\.\w+|\[(?:"(?:[^"\\]|\\.)*"|[^\]]*)\])*)/) ?? [];
  const [, unknown] = cause.match(/(?:unknown field|^field|' field) ("(?:[^"\\]|\\.)*")/) ?? [];
  const parts = path.match(/"(?:[^"\\]|\\.)*"|[^.[\]]+/g) ?? [];
  return [...parts, ...(unknown ? [unknown] : [])].map(fold);
}

// A lone block may be named with its number or without.
const withoutZeros = (path) => path.filter((part) => part !== '0').join('\n');

/**
 * Returns the place that a server's error is about: its field, or the nearest around it that is written.
 * @param {string} text
 * @param {string} message
 * @returns {Range | undefined}
 */
export function locate(text, message) {
  const [, line] = message.match(/not valid HCL or JSON:.*?(?:line |At )(\d+)/s) ?? [];
  if (line) {
    const lines = text.split('\n');
    const before = lines.slice(0, Math.min(line, lines.length) - 1);
    const start = before.reduce((sum, each) => sum + each.length + 1, 0);
    return { start, end: start + lines[before.length].length };
  }
  const fields = fieldsOf(text);
  for (const path = pathIn(message); path.length > 0; path.pop()) {
    const wanted = withoutZeros(path);
    const found = fields.find((field) => field.path.at(-1) === path.at(-1) && withoutZeros(field.path) === wanted);
    if (found) return found;
  }
  return undefined;
}
