// The overview's parts for indexes, feeds, and mail that waits for a value.

import { el, section, select } from "./dom.js";
import { duration, moment, number, prose } from "./format.js";
import { go } from "./place.js";

/** @import { Backlog } from "./types.js" */

/** It outlives each refresh, and so keeps what is being typed. */
const value = el("input", { type: "search", ariaLabel: "Value", placeholder: "Value", required: true, spellcheck: false });
/** @type {string | undefined} */
let chosen;

/** @param {Backlog} backlog */
export function backlogSections({ feeds, early_mail }) {
  const fact = (/** @type {import("./dom.js").Child[]} */ ...parts) => el("li", "fact", parts);
  const feed = (/** @type {Backlog["feeds"][number]} */ { name, changes, behind }) =>
    fact(el("code", "", name), el("span", "small", changes ? `${number(changes)} waiting · ${duration(behind)} behind` : "up to date"));
  const letter = (/** @type {Backlog["early_mail"][number]} */ { index, value, event, at }) =>
    fact(el("code", "", event), el("span", "small", `for ${index} `, el("bdi", "", value), " · sent ", moment(at)));
  return [
    feeds.length > 0 && section("Feeds", el("ul", "card", feeds.map(feed))),
    early_mail.length > 0 &&
      section(
        "Mail that waits for a value",
        el("ul", "card", early_mail.map(letter)),
        el("p", "small", prose("No instance has these values yet. `machine indexes --mail` lists all such letters.")),
      ),
  ];
}

/**
 * @param {string} machine
 * @param {Backlog["indexes"]} indexes
 */
export function indexFinder(machine, indexes) {
  const index = select("Index", indexes.map(({ name, incomplete }) => [name, incomplete ? `${name} (being filled in)` : name]), chosen);
  index.onchange = () => (chosen = index.value);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go({ machine, index: index.value, value: value.value });
  };
  return indexes.length > 0 && section("Find by an index", el("form", { className: "finder", onsubmit }, index, value, el("button", "button", "Find")));
}
