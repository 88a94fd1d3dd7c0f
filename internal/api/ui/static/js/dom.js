// Building and updating the document. Strings only ever become text nodes and
// attribute values, so nothing that a user stored can be taken for markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */

const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown'];
const fields = ['INPUT', 'TEXTAREA', 'SELECT'];

/**
 * Makes an element. The tag may carry classes, as in "a.button.primary".
 * A `key` lets patch follow the element when its list is reordered.
 * @param {string} tag
 * @param {Record<string, any> | null} [props]
 * @param {...Content} children
 */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split('.');
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(' ');
  element.append(...flatten(children));
  for (const [prop, value] of Object.entries(props ?? {})) {
    if (value === false || value == null) continue;
    if (handlers.includes(prop) || ['key', 'value', 'checked'].includes(prop)) element[prop] = value;
    else if (prop === 'class') element.classList.add(value);
    else element.setAttribute(prop, value === true ? '' : value);
  }
  return element;
}

/** @param {Content} content @returns {Node[]} */
function flatten(content) {
  return [content].flat(Infinity)
    .filter((item) => item !== false && item != null && item !== '')
    .map((item) => (item instanceof Node ? item : new Text(item)));
}

/**
 * Makes parent's children look like content. Elements that are already there
 * stay, so focus, selection and scroll positions survive a live update.
 * @param {Element} parent
 * @param {Content} content
 */
export function patch(parent, content) {
  const existing = Map.groupBy(parent.childNodes, identity);
  const children = flatten(content).map((wanted) => {
    const old = existing.get(identity(wanted))?.shift();
    return old ? update(old, wanted) : wanted;
  });
  for (const unused of [...existing.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

const identity = (node) => `${node.nodeName} ${node.classList?.[0] ?? ''} ${node.key ?? ''}`;

function update(old, wanted) {
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  const { value, checked } = wanted; // a select loses its value with its options
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === 'style') old.style.cssText = value; // the security policy refuses the attribute
    else old.setAttribute(name, value);
  }
  for (const handler of handlers) old[handler] = wanted[handler];
  patch(old, [...wanted.childNodes]);
  if (fields.includes(old.nodeName)) {
    if (old.value !== value) old.value = value;
    old.checked = checked;
  }
  return old;
}

/** Tells main.js that something on the page has changed. */
export function redraw() {
  dispatchEvent(new Event('redraw'));
}
