// Logging in with a token.

import { request, signIn } from '../api.js';
import { h, redraw } from '../dom.js';
import { agent, href, navigate, param } from '../route.js';
import { blank, bound, field, submitting } from '../widgets.js';

/** @returns {import('../sections.js').Page} */
export function loginPage() {
  const form = { secret: '' };
  let refusal = '';
  const logIn = async () => {
    const token = form.secret.trim();
    try {
      if (!/^[!-~]+$/.test(token)) throw new Error('That is not a token: it holds spaces or unusual characters.');
      const { data } = await request('GET', '/v1/acl/token/self', { token, params: { stale: '' } });
      signIn({ ...data, SecretID: token });
      navigate(param('then').startsWith(agent.path) ? param('then') : href('overview'), { replace: true });
    } catch (failure) {
      refusal = failure.status === 403 ? 'No token has this secret. It may have expired or been deleted.' : failure.message;
      redraw();
    }
  };
  const draw = () => h('form.panel.login', { onsubmit: submitting(logIn) },
    blank('key', 'Log in', 'This browser keeps the token until you log out.'),
    field('Secret ID of a token', bound('input', form, 'secret', { type: 'password', required: true, autofocus: true })),
    refusal && h('p.figure.critical', { role: 'alert' }, refusal),
    h('button.primary', null, 'Log in'));
  return { title: 'Log in', draw };
}
