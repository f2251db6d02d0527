// Builds elements. A string always becomes a text node, so nothing from a store or a file is ever read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A class, or any properties.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? properties && { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().flatMap((child) => (child ? [child] : [])));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {"bar" | "trouble" | "outcome" | "graph" | "panel"} id */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function section(title, ...children) {
  return el("section", { ariaLabel: title }, el("h2", "", title), ...children);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(label, onclick, properties) {
  return el("button", { type: "button", className: "button", onclick, ...properties }, label);
}

/**
 * @param {string} ariaLabel
 * @param {[value: string, label: string][]} options
 * @param {string} [chosen]
 */
export function select(ariaLabel, options, chosen) {
  const option = (/** @type {[string, string]} */ [value, label]) =>
    el("option", { value, selected: value === chosen }, label);
  return el("select", { ariaLabel }, options.map(option));
}

/**
 * Makes a function that draws only when its data has changed, and that keeps the keyboard's place when it does.
 * @template Data
 * @param {HTMLElement} element
 * @param {(data: Data) => Child[]} draw
 * @returns {(data: Data) => void}
 */
export function painter(element, draw) {
  let shown = "";
  const controls = () => [...element.querySelectorAll("a, button, input, select")].filter((each) => each instanceof HTMLElement);
  return (data) => {
    const text = JSON.stringify(data);
    if (text === shown) return;
    shown = text;
    const focused = element.contains(document.activeElement) ? document.activeElement : null;
    const place = controls().findIndex((control) => control === focused);
    fill(element, draw(data));
    (focused instanceof HTMLElement && focused.isConnected ? focused : controls()[place])?.focus({ preventScroll: true });
  };
}
