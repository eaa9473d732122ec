// Every element is made here. A string only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";

/** `h("a.button", {href, onclick}, "text", child)`. The attributes may be left out. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS(SVG, tag), selector, rest);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  if (classes.length) element.classList.add(...classes);
  element.append(...present(rest));
  return element;
}

function set(element, name, value) {
  if (value == null || value === false) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name === "style") {
    for (const [property, text] of Object.entries(value)) element.style.setProperty(property, text);
  } else element.setAttribute(name, value === true ? "" : value);
}

/** Flattens lists and drops what `condition && child` leaves behind. */
export const present = (items) =>
  items.flat(Infinity).filter((item) => item != null && item !== false && item !== "");

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/**
 * Like `fill`, but leaves equal elements in place, so that a poll takes away neither the focus
 * nor a button under the pointer. Those keep their listeners: put their subject in an attribute.
 */
export function refresh(element, ...children) {
  patchChildren(element, fill(h("div"), children));
}

function patchChildren(current, next) {
  const [old, wanted] = [[...current.childNodes], [...next.childNodes]];
  if (old.length !== wanted.length) return current.replaceChildren(...wanted);
  old.forEach((node, index) => {
    if (node.cloneNode().isEqualNode(wanted[index].cloneNode())) patchChildren(node, wanted[index]);
    else node.replaceWith(wanted[index]);
  });
}

/** Runs `draw`, then gives the focus to the new control of the same name as the one that had it. */
export function keepingFocus(container, draw) {
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const name = container.contains(document.activeElement) ? nameOf(document.activeElement) : null;
  draw();
  const controls = [...container.querySelectorAll("button, select")];
  controls.find((control) => nameOf(control) === name)?.focus({ preventScroll: true });
}
