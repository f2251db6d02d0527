// The address after `#` says what the page shows, so that links, reloading and the back button all work.

import { encode } from "./api.js";
import { el, part } from "./dom.js";

/** @import { Place } from "./types.js" */

/** @returns {Place} */
export function here() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Place} place */
export function go(place) {
  location.hash = encode(place);
}

/**
 * @param {Place} place
 * @param {string} className
 * @param {...import("./dom.js").Child} children
 */
export function link(place, className, ...children) {
  return el("a", { href: `#${encode(place)}`, className }, children);
}

/** @type {Map<unknown, { page: number, panel: number }>} How far each entry of the browser's history was scrolled. */
const scrolled = new Map();
/** @type {unknown} The entry whose page is on the screen. */
let entry;
history.scrollRestoration = "manual";

export function rememberScroll() {
  scrolled.set(entry, { page: scrollY, panel: part("panel").scrollTop });
  entry = undefined;
}

/** Goes to where this entry was left or, if it is new, to the panel's top. */
export function restoreScroll() {
  if (history.state === null) history.replaceState(crypto.randomUUID(), "");
  entry = history.state;
  const { page, panel } = scrolled.get(entry) ?? { page: Math.min(scrollY, part("panel").offsetTop), panel: 0 };
  scrollTo({ top: page });
  part("panel").scrollTop = panel;
}
