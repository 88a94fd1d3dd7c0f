// What floats above the page: questions and short messages.

import { h } from './dom.js';
import { icon } from './icons.js';

/**
 * Shows a modal dialog, and resolves to whether its action was chosen.
 * @param {string} title
 * @param {import('./dom.js').Content} content
 * @param {string} [action] the label of a button that destroys something
 * @returns {Promise<boolean>}
 */
export function ask(title, content, action) {
  const dialog = h('dialog', { 'aria-label': title },
    h('h2', null, title),
    content,
    h('div.actions', null,
      h('button', { onclick: () => dialog.close(), autofocus: true }, action ? 'Cancel' : 'Close'),
      action && h('button.danger', { onclick: () => dialog.close('yes') }, action)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    };
  });
}

/** Closes every question as if it had been cancelled. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll('body > dialog')) dialog.close();
}

/** @param {string} text @param {'passing' | 'critical'} [tone] */
export function toast(text, tone = 'passing') {
  const element = h('div.toast', { class: tone, onclick: () => element.remove() }, icon(tone), h('span', null, text));
  document.querySelector('.toasts').replaceChildren(element);
  setTimeout(() => element.remove(), tone === 'passing' ? 3000 : 12000);
}

/** Removes the message of an earlier success, which could be taken for that of a new change. */
export const clearSuccess = () => document.querySelector('.toast.passing')?.remove();

/**
 * Runs a change, and shows the message that it returns or the reason it failed.
 * @param {() => Promise<string | void>} change
 */
export async function attempt(change) {
  clearSuccess();
  try {
    const done = await change();
    if (done) toast(done);
  } catch (failure) {
    toast(failure.message, 'critical');
  }
}

/**
 * Returns a button that asks before it destroys something.
 * @param {{label: string, question: string, consequence: string, run: () => Promise<string>}} removal
 */
export function dangerButton({ label, question, consequence, run }) {
  const onclick = async () => (await ask(question, h('p', null, consequence), label)) && attempt(run);
  return h('button.risky', { type: 'button', onclick }, label);
}
