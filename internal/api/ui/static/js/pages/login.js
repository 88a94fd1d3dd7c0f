// Logging in, with a token or through an OIDC provider.

import { request, signIn } from '../api.js';
import { h, redraw } from '../dom.js';
import { agent, currentRoute, href, navigate, param } from '../route.js';
import { blank, bound, field, submitting } from '../widgets.js';
import { newID } from './acl_record.js';

const methodKey = 'muster.method';
/** The OIDC login that this tab has begun. */
const pendingKey = 'muster.login';

/** Where an OIDC provider sends the visitor back to. */
export const redirectURI = () => `${location.origin}${agent.path}oidc/callback`;

const destination = () => (param('then').startsWith(agent.path) ? param('then') : href('overview'));

async function logInWithToken(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error('That is not a token: it holds spaces or unusual characters.');
  const then = destination();
  try {
    const { data } = await request('GET', '/v1/acl/token/self', { token, params: { stale: '' } });
    signIn({ ...data, SecretID: token });
  } catch (failure) {
    throw failure.status === 403 ? new Error('No token has this secret. It may have expired or been deleted.') : failure;
  }
  navigate(then, { replace: true });
}

async function beginOIDC(AuthMethod) {
  // The servers accept the provider's answer only with this nonce, so nobody can make a visitor finish a login of theirs.
  const ClientNonce = newID();
  const body = JSON.stringify({ AuthMethod, ClientNonce, RedirectURI: redirectURI() });
  const { data } = await request('POST', '/v1/acl/oidc/auth-url', { body, token: '' });
  sessionStorage.setItem(pendingKey, JSON.stringify({ AuthMethod, ClientNonce, datacenter: currentRoute().datacenter, then: destination() }));
  localStorage.setItem(methodKey, AuthMethod);
  location.assign(data.AuthURL);
}

async function finishOIDC(answer) {
  const pending = JSON.parse(sessionStorage.getItem(pendingKey));
  sessionStorage.removeItem(pendingKey);
  if (!pending) throw new Error('This tab did not begin a login, or has finished it already.');
  if (answer.has('error')) throw new Error(`The provider answered: ${answer.get('error_description') || answer.get('error')}`);
  const { AuthMethod, ClientNonce, datacenter, then } = pending;
  const body = JSON.stringify({ AuthMethod, ClientNonce, State: answer.get('state'), Code: answer.get('code') });
  const { data } = await request('POST', '/v1/acl/oidc/callback', { body, token: '', params: { dc: datacenter } });
  navigate(then, { replace: true }); // first, since a change of token opens the page again
  signIn(data, { madeByLogin: true, datacenter });
}

/** Returns a function that draws a form with one field, which is sent once at a time. */
function loginForm({ label, name, value = '', props, button, run }) {
  const form = { [name]: value };
  let busy = false;
  let refusal = '';
  const submit = async () => {
    if (busy) return;
    [busy, refusal] = [true, ''];
    redraw();
    await run(form[name].trim()).catch((failure) => { refusal = failure.message; });
    busy = false;
    redraw();
  };
  return () => h('form', { key: name, onsubmit: submitting(submit) },
    field(label, bound('input', form, name, { required: true, ...props })),
    refusal && h('p.field-error', { role: 'alert' }, refusal),
    h(props.autofocus ? 'button.primary' : 'button', { 'aria-disabled': busy && 'true' }, busy ? 'Logging in…' : button));
}

/** @returns {import('../sections.js').Page} */
export function loginPage() {
  const method = param('method') || localStorage.getItem(methodKey) || '';
  const byToken = loginForm({
    label: 'Secret ID of a token', name: 'secret', props: { type: 'password', autofocus: !method }, button: 'Log in', run: logInWithToken,
  });
  const byOIDC = loginForm({
    label: 'Name of an OIDC auth method', name: 'method', value: method, props: { autofocus: Boolean(method) }, button: 'Continue to the provider', run: beginOIDC,
  });
  const draw = () => h('div.panel.login', null,
    blank('key', 'Log in', 'This browser keeps the token until you log out.'),
    byToken(),
    h('p.or', null, 'or'),
    byOIDC());
  return { title: 'Log in', draw };
}

/** @returns {import('../sections.js').Page} */
export function oidcCallbackPage() {
  const answer = new URLSearchParams(location.search);
  history.replaceState(null, '', location.pathname); // keeps the code out of the browser's history
  let refusal = '';
  finishOIDC(answer).catch((failure) => {
    refusal = failure.message;
    redraw();
  });
  const draw = () => (refusal
    ? blank('lock', 'You are not logged in', refusal, h('a.button.primary', { href: href('login') }, 'Try again'))
    : blank('key', 'Logging in…', 'The servers are checking the provider’s answer.'));
  return { title: 'Log in', draw };
}
