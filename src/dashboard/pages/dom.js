// Builds elements, and changes the page in place to match a newly built one. So a view is a plain function of
// its data, and an update keeps scroll, focus and selection. Data only ever becomes text nodes and attribute values.

import { text } from "./values.js";

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit", "ontoggle"]);

/** @type {WeakMap<Element, () => unknown>} */
const lazyContents = new WeakMap();

/**
 * Inputs whose text has not reached the URL yet.
 * @type {WeakSet<Element>}
 */
export const beingTyped = new WeakSet();

/**
 * @param {string} selector A tag and its classes, such as `p.note`.
 * @param {Record<string, unknown>} [attributes] Handlers must use `event.currentTarget`, since they move to
 *   the element that is on the page. `data-key` tells siblings apart.
 * @param {...unknown} children
 * @returns {HTMLElement}
 */
export function h(selector, attributes = {}, ...children) {
  return build((tag) => document.createElement(tag), selector, attributes, children);
}

/**
 * As `h`, for the elements of a drawing.
 * @type {(selector: string, attributes?: Record<string, unknown>, ...children: unknown[]) => SVGElement}
 */
export const svg = (selector, attributes = {}, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, attributes, children);

/**
 * @template {Element} Built
 * @param {(tag: string) => Built} create
 * @param {string} selector
 * @param {Record<string, unknown>} attributes
 * @param {unknown[]} children
 * @returns {Built}
 */
function build(create, selector, attributes, children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const element = create(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : text(value));
  }
  append(element, children);
  return element;
}

/** @type {(parent: Element, child: unknown) => void} */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child != null && child !== false && child !== "") parent.append(child instanceof Node ? child : text(child));
}

/**
 * A `details` whose content is built only while it is open.
 * @type {(summary: string, content: () => unknown) => HTMLElement}
 */
export function disclosure(summary, content) {
  /** @type {(event: { currentTarget: HTMLDetailsElement }) => void} */
  const ontoggle = ({ currentTarget: details }) => {
    if (details.open && details.childNodes.length === 1) append(details, lazyContents.get(details)?.());
  };
  const details = h("details", { ontoggle, "data-key": summary }, h("summary", {}, summary));
  lazyContents.set(details, content);
  return details;
}

/**
 * Children by what they are and how many of that kind came before, so one that comes or goes disturbs no other.
 * @type {(parent: Element) => Map<string, ChildNode>}
 */
function identify(parent) {
  const children = new Map();
  const seen = new Map();
  for (const child of parent.childNodes) {
    const key = child instanceof Element ? (child.getAttribute("data-key") ?? child.classList[0]) : "";
    const kind = `${child.nodeName} ${key}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    children.set(`${kind} ${seen.get(kind)}`, child);
  }
  return children;
}

/**
 * Makes the children of `shown` like those of `wanted`, which is used up.
 * @type {(shown: Element, wanted: Element) => void}
 */
export function patchChildren(shown, wanted) {
  const [present, next] = [identify(shown), identify(wanted)];
  for (const [id, child] of present) if (!next.has(id)) child.remove();
  let place = shown.firstChild;
  for (const [id, child] of next) {
    const kept = present.get(id);
    if (kept && kept === place) place = kept.nextSibling;
    else shown.insertBefore(kept ?? child, place);
    if (kept instanceof HTMLElement || kept instanceof SVGElement) patch(kept, /** @type {typeof kept} */ (child));
    else if (kept && kept.nodeValue !== child.nodeValue) kept.nodeValue = child.nodeValue;
  }
}

/** @type {(shown: HTMLElement | SVGElement, wanted: HTMLElement | SVGElement) => void} */
function patch(shown, wanted) {
  patchControl(shown, wanted);
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) Object.assign(shown, { [name]: wanted[name] });
  const content = lazyContents.get(wanted);
  if (content) lazyContents.set(shown, content);
  if (content && shown.hasAttribute("open")) append(wanted, content());
  // A custom element looks after its own children.
  if ("adopt" in shown && typeof shown.adopt === "function") shown.adopt(wanted);
  else patchChildren(shown, wanted);
}

/**
 * What the user has entered gives way only when the view asks for something new.
 * @type {(shown: Element, wanted: Element) => void}
 */
function patchControl(shown, wanted) {
  if (shown instanceof HTMLInputElement && wanted instanceof HTMLInputElement) {
    shown.checked = wanted.defaultChecked;
    const isNew = shown.defaultValue !== wanted.defaultValue && shown.value !== wanted.defaultValue;
    if (isNew && !beingTyped.has(shown)) shown.value = wanted.defaultValue;
  } else if (shown instanceof HTMLOptionElement && wanted instanceof HTMLOptionElement) {
    if (shown.defaultSelected !== wanted.defaultSelected) shown.selected = wanted.defaultSelected;
  }
}
