// How every editor saves: with check-and-set against the version that the edit
// began from, one request at a time, and never at the cost of what was typed.
// form.js draws an editor.

import { Failure } from './api.js';
import { clearSuccess, toast } from './dialog.js';
import { redraw } from './dom.js';
import { drafts } from './drafts.js';
import { currentRoute, param } from './route.js';

/** @typedef {Record<string, any>} Form what can be edited of a record, as plain JSON values */

/**
 * @typedef {object} Spec
 * @property {string} id names the draft, as "policies/ID" does
 * @property {string} noun
 * @property {(record: any) => Form} toForm gets null for a record that does not exist
 * @property {(form: Form) => Promise<any>} read fetches the record that form is for, or null
 * @property {(form: Form, base: any) => Promise<any>} write stores form if the record is still base,
 *   or absent if base is null. It resolves to the record, to true, or to false for a conflict, as a 409 also is.
 * @property {(record: any, form: Form) => boolean} [holds] whether record is what saving form gives
 * @property {(form: Form, base: any) => Promise<boolean>} [confirm] may ask before a save
 * @property {(record: any, form: Form) => void} [saved] runs after a save, if the page is still open
 * @property {(message: string, form: Form) => string | undefined} [fieldOf] the field that a server's error is about
 * @property {(record: any) => string} [idOf] marks an editor that only creates, and gives the id of the new record's editor
 * @property {string[]} [sets] the fields that are sorted lists of strings, whose members are edited one by one
 * @property {boolean} [recreates] whether a record that was deleted meanwhile can be written again
 */

/**
 * @typedef {object} Draft
 * @property {Form} form
 * @property {Form} original the form before any edit
 * @property {any} base the record that the edit began from
 * @property {Form[]} unanswered what was sent, and may or may not have been stored
 * @property {boolean} [saving]
 * @property {{message: string, field?: string, lost?: boolean}} [error]
 */

export const replyTimeoutMs = 30_000;

/** Compares JSON values whose keys are in the same order. */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

const version = (record) => record?.ModifyIndex;

const currentPage = () => `${location.pathname}?${param('new')}`;

/** Returns theirs with a draft's edits made again. @param {Draft} draft @param {Form} theirs @param {string[]} [sets] */
function merge({ form, original }, theirs, sets = []) {
  const merged = { ...theirs };
  for (const [name, mine] of Object.entries(form)) {
    if (sets.includes(name)) {
      const added = mine.filter((member) => !original[name].includes(member));
      const kept = theirs[name].filter((member) => mine.includes(member) || !original[name].includes(member));
      merged[name] = [...new Set([...kept, ...added])].sort();
    } else if (!same(mine, original[name])) {
      merged[name] = mine;
    }
  }
  return merged;
}

/** @template T @param {Promise<T>} reply @returns {Promise<T>} */
function inTime(reply) {
  const late = new Promise((_, reject) => {
    setTimeout(reject, replyTimeoutMs, new Failure(0, `No reply came within ${replyTimeoutMs / 1000} s.`));
  });
  return Promise.race([reply, late]);
}

export class Editor {
  /** The newest known state of the record, or null. */
  record = null;
  #datacenter = currentRoute().datacenter;
  #page = currentPage();
  #followed;
  #blank;

  /** @param {Spec} spec */
  constructor(spec) {
    this.spec = spec;
  }

  /** @returns {Draft | undefined} */
  get draft() {
    return drafts().get(this.#key(this.spec.id));
  }

  /** What the fields show. Change it only through set. @returns {Form} */
  get form() {
    if (this.draft) return this.draft.form;
    if (this.record) return this.spec.toForm(this.record);
    this.#blank ??= this.spec.toForm(null); // once, since it may hold a random ID
    return this.#blank;
  }

  /** Whether the record has changed under the draft. */
  get conflict() {
    const { draft } = this;
    return Boolean(draft) && !draft.saving && version(draft.base) !== version(this.record);
  }

  /** Takes the record from the page's live query. Call it first in each draw. */
  follow(latest) {
    if (latest !== this.#followed) this.record = latest; // otherwise a save may have read a newer one
    this.#followed = latest;
    if (!this.conflict || !this.record) return;
    const { draft, record } = this;
    const sent = draft.unanswered.findLast((form) => this.#holds(record, form));
    if (sent) this.#finish(draft, sent, record);
    else if (draft.base && same(this.spec.toForm(record), draft.original)) draft.base = record; // no field changed
  }

  /** @param {string} name @param {any} value */
  set(name, value) {
    const draft = this.#begin();
    draft.form = { ...draft.form, [name]: value };
    if (draft.error?.field === name) draft.error = undefined;
    this.#dropIfUnchanged(draft);
    redraw();
  }

  discard() {
    drafts().delete(this.#key(this.spec.id));
    redraw();
  }

  /** Saves the fields that were edited over the record as it is now. */
  overwrite() {
    const { draft, record } = this;
    if (record) {
      const theirs = this.spec.toForm(record);
      Object.assign(draft, { form: merge(draft, theirs, this.spec.sets), original: theirs });
    }
    Object.assign(draft, { base: record, unanswered: [] });
    return this.save();
  }

  async save() {
    if (this.draft?.saving || this.conflict) return;
    const draft = this.#begin();
    const { form } = draft;
    Object.assign(draft, { saving: true, error: undefined });
    clearSuccess();
    redraw();
    try {
      const confirmed = await this.spec.confirm?.(form, draft.base) ?? true;
      if (confirmed) await this.#send(draft, form);
    } catch (failure) {
      const lost = failure.status === 0 && draft.unanswered.length > 0;
      draft.error = { message: failure.message, lost, field: lost ? undefined : this.spec.fieldOf?.(failure.message, form) };
      if (!this.#open) toast(`The ${this.spec.noun} ${lost ? 'may not be' : 'is not'} saved. ${failure.message}`, 'critical');
    } finally {
      draft.saving = false;
      if (this.draft === draft && !draft.error) this.#dropIfUnchanged(draft);
      redraw();
    }
  }

  async #send(draft, form) {
    // An earlier attempt may have been stored after all.
    const stored = await this.#recognize(draft, draft.unanswered);
    if (stored && this.draft !== draft) return;
    // Requests go to the datacenter that is shown, under the token of the moment.
    if (this.draft !== draft || currentRoute().datacenter !== this.#datacenter) throw new Error('You left before it was sent.');
    let reply;
    try {
      reply = await inTime(this.spec.write(form, draft.base));
      if (reply === false) throw new Failure(409, draft.base ? `The ${this.spec.noun} has changed since you began.` : `That ${this.spec.noun} exists already.`);
    } catch (failure) {
      if (failure.status === undefined) throw failure; // write refused the form itself
      if (failure.status === 0 || failure.status >= 500) draft.unanswered.push(form);
      // Even a refusal may be of a copy: browsers resend a request when its connection breaks.
      if (await this.#recognize(draft, [form]).catch(() => false)) return;
      throw failure;
    }
    // The save stands even if it cannot be read back.
    const record = reply === true ? await inTime(this.spec.read(form)).catch(() => null) : reply;
    this.#finish(draft, form, record);
  }

  /** Finishes the save if one of forms is what is stored, and resolves to whether it is. */
  async #recognize(draft, forms) {
    for (const form of forms.toReversed()) {
      const record = await inTime(this.spec.read(form));
      if (record && version(record) !== version(draft.base) && this.#holds(record, form)) {
        this.#finish(draft, form, record);
        return true;
      }
      if (!this.spec.idOf) this.record = record;
    }
    return false;
  }

  /** Ends a save of sent. What was typed since then stays a draft. */
  #finish(draft, sent, record) {
    if (this.draft !== draft) return; // discarded, or the token has changed
    drafts().delete(this.#key(this.spec.id));
    Object.assign(draft, { unanswered: [], error: undefined });
    if (!same(draft.form, sent)) {
      if (record && this.#holds(record, sent)) Object.assign(draft, { base: record, original: this.spec.toForm(record) });
      drafts().set(this.#key(record && this.spec.idOf ? this.spec.idOf(record) : this.spec.id), draft);
    }
    if (record && !this.spec.idOf) this.record = record;
    this.#blank = undefined;
    toast(`Saved the ${this.spec.noun}.`);
    if (record && this.#open) queueMicrotask(() => this.spec.saved?.(record, sent)); // not in the middle of a draw
  }

  #begin() {
    if (!this.draft) drafts().set(this.#key(this.spec.id), { form: this.form, original: this.form, base: this.record, unanswered: [] });
    return this.draft;
  }

  #dropIfUnchanged(draft) {
    if (!draft.saving && draft.unanswered.length === 0 && same(draft.form, draft.original)) drafts().delete(this.#key(this.spec.id));
  }

  #holds(record, form) {
    return this.spec.holds ? this.spec.holds(record, form) : same(this.spec.toForm(record), form);
  }

  #key(id) {
    return `${this.#datacenter}/${id}`;
  }

  get #open() {
    return currentPage() === this.#page;
  }
}
