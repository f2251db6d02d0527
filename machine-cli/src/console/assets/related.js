// Instances that belong together: those with one value of an index, and a parent's children.

import { Refusal, get } from "./api.js";
import { el, fill, painter, part, section } from "./dom.js";
import { isParked, number, prose } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { instanceLine, instanceList } from "./overview.js";
import { link } from "./place.js";

/** @import { Family, Instance, Listing, Page, Place } from "./types.js" */

const MOST_IN_TREE = 10;

/** @type {Page} */
export function relatedPage({ machine, place, signal }) {
  const { index, value, parent, parent_machine, status, state, after } = place;
  const filter = { machine: machine.name, index, value, parent, parent_machine, status, state };
  const home = { machine: machine.name };
  const back = parent === undefined ? link(home, "back", `← ${machine.name}`) : link({ machine: parent_machine, id: parent }, "back", "← ", el("bdi", "", parent));
  const title = parent === undefined ? [`${index}: `, el("bdi", "", value)] : [[machine.name, "children", status === "parked" && "parked", state && `in ${state}`].filter(Boolean).join(" ")];
  const paint = painter(part("panel"), (/** @type {Listing | string} */ listing) => {
    const header = el("header", "", back, el("h1", "", title));
    if (typeof listing === "string") return [header, el("p", "banner warn", prose(`${listing}.`))];
    const last = listing.instances.at(-1);
    const first = after !== undefined && link(filter, "button", "First page");
    const next = listing.more && link({ ...filter, after: last?.id }, "button", "Next page");
    return [header, last ? instanceList(home, listing.instances) : el("p", "empty", "No instance is here."), el("nav", "pages", first, next)];
  });
  return async () => {
    /** @type {[import("./graph.js").GraphView, Listing | string]} */
    const [view, listing] = await Promise.all([
      showGraph(machine, usualVersion(machine), "path", signal),
      // A value that no index can hold, or an index that is not whole, is an answer and no outage.
      get("instances", { ...filter, after }, signal).catch((error) => (error instanceof Refusal && error.status < 500 ? error.message : Promise.reject(error))),
    ]);
    const states = typeof listing === "string" ? [] : listing.instances.map((instance) => instance.state);
    view.showPath({ states, edges: [], active: [], parked: false });
    paint(listing);
  };
}

/**
 * The parts of an instance's page that lead to others.
 * @param {string} machine
 * @param {Instance} instance
 */
export function relations(machine, { id, indexes, family }) {
  const values = (/** @type {Instance["indexes"][number]} */ [index, values]) => {
    const chips = values.map((value) => link({ machine, index, value }, "", el("code", "", el("bdi", "", value))));
    return values.length > 0 && el("li", "fact", index, el("span", "chips", chips));
  };
  const { parent } = family;
  return [
    parent && el("p", "small", `A child of ${parent.machine} `, link(parent, "more", el("bdi", "", parent.id))),
    indexes.some(([, values]) => values.length > 0) && section("Indexes", el("ul", "card", indexes.map(values))),
    family.children.length > 0 && section("Children", tree(machine, id, family)),
  ];
}

/** @type {Set<string>} The branches that the reader has opened, which stay so when the page is drawn again. */
const opened = new Set();

/**
 * @param {string} machine
 * @param {string} id
 * @param {Family} family
 * @returns {HTMLElement[]}
 */
function tree(machine, id, family) {
  return family.children.map((brood) => {
    const place = { machine: brood.machine, parent: id, parent_machine: machine };
    const total = brood.counts.reduce((sum, { instances }) => sum + instances, 0);
    const count = (/** @type {(typeof brood.counts)[number]} */ { state, status, instances }) =>
      isParked(status)
        ? link({ ...place, state, status: "parked" }, "pill parked", `${number(instances)} parked in ${state}`)
        : link({ ...place, state, status }, `pill ${status}`, `${number(instances)} ${state}`);
    const [key, list] = [JSON.stringify(place), el("div", "")];
    const ontoggle = () => {
      opened[branch.open ? "add" : "delete"](key);
      if (branch.open) showChildren(list, place, total).catch(() => fill(list, el("p", "small", "They could not be loaded. Open this again.")));
    };
    const summary = el("summary", "", el("b", "", `${number(total)} ${brood.machine}`), el("span", "chips", brood.counts.map(count)));
    const branch = el("details", { className: "brood", open: opened.has(key), ontoggle }, summary, list);
    return branch;
  });
}

/**
 * @param {HTMLElement} list
 * @param {Place & { machine: string }} place
 * @param {number} total
 */
async function showChildren(list, place, total) {
  const { machine } = place;
  /** @type {Listing} */
  const { instances, more } = await get("instances", { ...place, limit: MOST_IN_TREE });
  const lines = instances.map(async (child) => {
    /** @type {Family} */
    const family = await get("family", { machine, id: child.id });
    return el("li", "", instanceLine(machine, child), tree(machine, child.id, family));
  });
  fill(list, el("ul", "card", await Promise.all(lines)), more && link(place, "more", `All ${number(total)} →`));
}
