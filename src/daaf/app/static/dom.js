// DOM helpers.

export const $ = (selector) => document.querySelector(selector);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setSource(element, url) {
  if (url && element.getAttribute("src") !== url) element.src = url;
}

// Inputs with typed text that is not yet committed, which rendering must not overwrite.
const editedInputs = new WeakSet();
addEventListener("input", ({ target }) => ["text", "number"].includes(target.type) && editedInputs.add(target), true);
for (const type of ["change", "blur"]) addEventListener(type, ({ target }) => editedInputs.delete(target), true);

export function setValue(input, value) {
  if (input.type === "checkbox") input.checked = value;
  else if (!editedInputs.has(input) && input.value !== value) input.value = value;
}

// Gives `container` one child per item. A child is reused while its key exists, so it keeps the focus.
export function renderList(container, items, { getKey, createChild, updateChild }) {
  const keys = items.map((item, index) => String(getKey(item, index)));
  for (const child of [...container.children]) if (!keys.includes(child.dataset.key)) child.remove();
  const childrenByKey = new Map([...container.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, index) => {
    const child = childrenByKey.get(keys[index]) ?? createChild(item);
    child.dataset.key = keys[index];
    if (container.children[index] !== child) container.insertBefore(child, container.children[index] ?? null);
    updateChild(child, item, index);
  });
}

// Calls `onMove(event)` until the pointer of the `pointerdown` event is released, and then `onRelease()`.
export function trackDrag({ pointerId }, onMove, onRelease = () => {}) {
  const controller = new AbortController();
  const listen = (type, listener) => addEventListener(type, (event) => event.pointerId === pointerId && listener(event), { signal: controller.signal });
  listen("pointermove", onMove);
  listen("pointercancel", () => controller.abort());
  listen("pointerup", () => {
    controller.abort();
    onRelease();
  });
}
