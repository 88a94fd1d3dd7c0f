// An intention's rules for single requests: as a form, as controls and in words.

import { h } from '../dom.js';
import { errorAt } from '../form.js';
import { field } from '../widgets.js';

/** @typedef {{Name: string, Test: string, Value: string, Invert: boolean, IgnoreCase: boolean}} HeaderForm */
/** @typedef {{Action: string, PathTest: string, Path: string, Methods: string, Headers: HeaderForm[], JWT: object | null}} RuleForm */

const pathTests = { PathPrefix: 'starts with', PathExact: 'is', PathRegex: 'matches' };
const headerTests = { Exact: 'is', Prefix: 'starts with', Suffix: 'ends with', Contains: 'contains', Regex: 'matches', Present: 'is present' };

const testIn = (tests, match) => Object.keys(tests).find((test) => match[test]) ?? Object.keys(tests)[0];

/** @param {object} permission as the API has it @returns {RuleForm} */
export function ruleForm({ Action, HTTP = {}, JWT = null }) {
  const PathTest = testIn(pathTests, HTTP);
  const Headers = (HTTP.Header ?? []).map(headerForm);
  return { Action, PathTest, Path: HTTP[PathTest] ?? '', Methods: (HTTP.Methods ?? []).join(', '), Headers, JWT };
}

/** @returns {HeaderForm} */
function headerForm(header) {
  const Test = testIn(headerTests, header);
  const { Name = '', Invert = false, IgnoreCase = false } = header;
  return { Name, Test, Value: Test === 'Present' ? '' : header[Test] ?? '', Invert, IgnoreCase };
}

/** @param {RuleForm} rule */
export function permissionOf({ Action, PathTest, Path, Methods, Headers, JWT }) {
  const Header = Headers.map(({ Name, Test, Value, Invert, IgnoreCase }) => ({ Name: Name.trim(), [Test]: Test === 'Present' || Value, Invert, IgnoreCase }));
  const methods = Methods.toUpperCase().match(/[^\s,]+/g) ?? [];
  const path = PathTest === 'PathRegex' ? Path : Path.trim();
  if (path || methods.length + Header.length > 0) return { Action, HTTP: { [PathTest]: path, Methods: methods, Header }, JWT: JWT ?? undefined };
  return JWT ? { Action, JWT } : { Action, HTTP: { PathPrefix: '/' } }; // a permission needs a condition
}

/** Says which requests a permission, or a router's route, matches. @param {object} [match] its HTTP block */
export function describeMatch(match = {}) {
  const condition = (noun) => (each) => {
    const { Name, Test, Value, Invert } = headerForm(each);
    return `${Invert ? 'not ' : ''}${noun} ${Name} ${headerTests[Test]} ${Value}`.trim();
  };
  const path = testIn(pathTests, match);
  return [
    match.Methods?.join(' or '),
    match[path] && `path ${pathTests[path]} ${match[path]}`,
    ...(match.Header ?? []).map(condition('header')),
    ...(match.QueryParam ?? []).map(condition('parameter')),
  ].filter(Boolean).join(', ') || 'any request';
}

/** @param {object} permission as the API has it */
export const describePermission = ({ Action, HTTP, JWT }) => `${Action} ${describeMatch(HTTP)}${JWT ? ', with a JWT' : ''}`;

/** Returns controls for the fields of one item, which report it whole when one changes. @param {object} item @param {(item: object) => void} set */
function controls(item, set) {
  const props = (name) => ({ name, value: item[name], oninput: (event) => set({ ...item, [name]: event.target.value }) });
  return {
    text: (label, name, placeholder) => field(label, h('input', { ...props(name), placeholder, spellcheck: 'false', autocomplete: 'off' })),
    choice: (label, name, choices) => field(label, h('select', props(name),
      Object.entries(choices).map(([value, text]) => h('option', { key: value, value }, text)))),
    tick: (label, name) => h('label.tick', null,
      h('input', { type: 'checkbox', name, checked: item[name], onchange: (event) => set({ ...item, [name]: event.target.checked }) }), label),
  };
}

const button = (text, onclick, props) => h('button', { type: 'button', onclick, ...props }, text);

/** Returns the controls of the editor's field Rules. @param {import('../editor.js').Editor} editor */
export function rulesControl(editor) {
  const rules = editor.form.Rules;
  const setRules = (changed) => editor.set('Rules', changed);
  const ruleControl = (rule, at) => {
    const set = (changed) => setRules(rules.with(at, changed));
    const { text, choice } = controls(rule, set);
    const setHeaders = (Headers) => set({ ...rule, Headers });
    return h('li.rule', { 'aria-label': `Rule ${at + 1}`, class: editor.draft?.error?.field === `Rules.${at}` && 'critical' },
      h('div.row', null,
        choice(`Rule ${at + 1}`, 'Action', { allow: 'Allow', deny: 'Deny' }),
        choice('If the path', 'PathTest', pathTests),
        text('Path', 'Path', 'any'),
        text('Methods', 'Methods', 'any, or GET, POST')),
      rule.Headers.map((header, i) => headerControl(header,
        (changed) => setHeaders(rule.Headers.with(i, changed)), () => setHeaders(rule.Headers.toSpliced(i, 1)))),
      rule.JWT && h('p.muted', null, `It also asks for a JWT from ${rule.JWT.Providers.map(({ Name }) => Name).join(' or ')}, which the entry's text sets.`),
      errorAt(editor, `Rules.${at}`),
      h('div.row', null,
        button('Add a header', () => setHeaders([...rule.Headers, headerForm({})])),
        at > 0 && button('Move up', () => setRules(rules.toSpliced(at - 1, 2, rule, rules[at - 1]))),
        button('Remove rule', () => setRules(rules.toSpliced(at, 1)), { class: 'risky' })));
  };
  return h('div.rules', null,
    h('p.muted', null, 'The first rule that matches a request decides. If none does, the default policy decides.'),
    h('ol', null, rules.map(ruleControl)),
    errorAt(editor, 'Rules'),
    button('Add a rule', () => setRules([...rules, ruleForm({ Action: 'allow' })])));
}

function headerControl(header, set, remove) {
  const { text, choice, tick } = controls(header, set);
  return h('div.row.header', null,
    text('Header', 'Name', 'X-Tenant'), choice('Test', 'Test', headerTests), header.Test !== 'Present' && text('Value', 'Value'),
    tick('Invert', 'Invert'), tick('Ignore case', 'IgnoreCase'), button('Remove header', remove));
}
