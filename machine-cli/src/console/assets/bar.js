// The top of the page: which machine, which version, and the search box.

import { el, painter, part, select } from "./dom.js";
import { go, link } from "./place.js";

/** @import { About, Machine, Place } from "./types.js" */

const FIND = "Find an instance by id";
/** It outlives each page, and so keeps its text and the keyboard. */
const box = el("input", { type: "search", placeholder: FIND, ariaLabel: FIND, required: true, spellcheck: false });
const finder = el("form", { role: "search" }, box);

export const showBar = painter(part("bar"), (/** @type {[About, Place]} */ [about, place]) => {
  const machine = about.machines.find(({ name }) => name === place.machine);
  const machines = select("Machine", about.machines.map(({ name }) => [name, name]), place.machine);
  machines.onchange = () => go({ machine: machines.value });
  finder.onsubmit = (event) => {
    event.preventDefault();
    go({ machine: place.machine, id: box.value });
  };
  const mode = about.simulator ? "Simulator" : about.writable ? "Writes allowed" : "Read-only";
  return [
    link({}, "brand", el("img", { src: "icon.svg", alt: "" }), "machine"),
    about.machines.length > 0 && machines,
    machine && machine.versions.length > 1 && place.id === undefined && versionChoice(about, machine, place),
    machine && !about.simulator && finder,
    el("span", about.writable ? "mode writable" : "mode", mode),
  ];
});

/**
 * @param {About} about
 * @param {Machine} machine
 * @param {Place} place
 */
function versionChoice(about, machine, place) {
  /** @type {[string, string][]} */
  const options = machine.versions.toReversed().map(({ version, status }) => {
    return [String(version), `Version ${version}${status ? ` (${status})` : ""}`];
  });
  const versions = select("Version", about.simulator ? options : [["", "All versions"], ...options], place.version);
  versions.onchange = () => go({ machine: machine.name, version: versions.value || undefined });
  return versions;
}
