// Shows the page that the address names.

import { get, report } from "./api.js";
import { el, fill, part, select } from "./dom.js";
import { refreshMoments } from "./format.js";
import { hideGraph } from "./graph.js";
import { showInstance } from "./instance.js";
import { showOverview } from "./overview.js";
import { go, here, link } from "./place.js";
import { showSimulator } from "./simulator.js";

/** @import { About, Machine, Place } from "./types.js" */

let leaving = new AbortController();

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  document.querySelector("dialog")?.close();
  try {
    /** @type {About} */
    const about = await get("about", {}, signal);
    const name = here().machine ?? about.machines[0]?.name;
    const place = { ...here(), machine: name };
    const machine = about.machines.find((each) => each.name === name);
    report();
    showBar(about, machine, place);
    document.title = [place.id ?? place.state, name, "machine console"].filter(Boolean).join(" · ");
    if (!machine) {
      const why = name === undefined ? "No engine has started on this store yet." : `There is no machine named “${name}”.`;
      hideGraph();
      fill(part("panel"), el("p", "empty", why));
    } else {
      const page = about.simulator ? showSimulator : place.id === undefined ? showOverview : showInstance;
      await page({ about, machine, place, signal });
    }
  } catch (error) {
    if (!signal.aborted) report(error);
  }
}

/**
 * @param {About} about
 * @param {Machine | undefined} machine
 * @param {Place} place
 */
function showBar(about, machine, place) {
  const machines = select("Machine", about.machines.map(({ name }) => [name, name]), place.machine);
  machines.onchange = () => go({ machine: machines.value });
  const mode = about.simulator ? "Simulator" : about.writable ? "Writes allowed" : "Read-only";
  fill(
    part("bar"),
    link({}, "brand", el("img", { src: "icon.svg", alt: "" }), "machine"),
    about.machines.length > 0 && machines,
    machine && machine.versions.length > 1 && place.id === undefined && versionChoice(about, machine, place),
    machine && !about.simulator && finder(machine),
    el("span", about.writable ? "mode writable" : "mode", mode),
  );
}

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

/** @param {Machine} machine */
function finder(machine) {
  const label = "Find an instance by id";
  const input = el("input", { type: "search", placeholder: label, ariaLabel: label, required: true, spellcheck: false });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    go({ machine: machine.name, id: input.value });
  };
  return el("form", { role: "search", onsubmit }, input);
}

addEventListener("hashchange", show);
setInterval(refreshMoments, 1000);
await show();
