// The address after `#` says what the page shows, so that links, reloading and the back button all work.

import { encode } from "./api.js";
import { el } from "./dom.js";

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
