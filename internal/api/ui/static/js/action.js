// A button for a change that must look something up before it can ask.

import { attempt } from './dialog.js';
import { h, redraw } from './dom.js';

/** The actions that are under way, by page and name. */
const running = new Set();

/**
 * Returns a button that ignores clicks until its action has ended.
 * @param {string} tag
 * @param {string} label
 * @param {() => Promise<string | void>} run resolves to a message, or to nothing if it was cancelled
 * @param {string} [name] tells it from the page's other buttons with this label
 */
export function actionButton(tag, label, run, name = '') {
  const id = `${location.pathname} ${label} ${name}`;
  const onclick = async () => {
    if (running.has(id)) return;
    running.add(id);
    redraw();
    await attempt(run);
    running.delete(id);
    redraw();
  };
  return h(tag, { type: 'button', onclick, 'aria-disabled': running.has(id) && 'true' }, running.has(id) ? `${label}…` : label);
}
