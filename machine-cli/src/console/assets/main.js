// Shows the page that the address names, and nothing else.

import { get } from "./api.js";
import { showBar } from "./bar.js";
import { causesPage } from "./causes.js";
import { el, fill, part } from "./dom.js";
import { refreshMoments } from "./format.js";
import { hideGraph } from "./graph.js";
import { instancePage } from "./instance.js";
import { keepFresh } from "./load.js";
import { overviewPage } from "./overview.js";
import { here, rememberScroll, restoreScroll } from "./place.js";
import { relatedPage } from "./related.js";
import { simulatorPage } from "./simulator.js";
import { timesPage } from "./times.js";

/** @import { About, Place, Visit } from "./types.js" */

let leaving = new AbortController();

/** @param {boolean} takesFocus */
function show(takesFocus) {
  leaving.abort();
  leaving = new AbortController();
  const [{ signal }, place] = [leaving, here()];
  document.querySelector("dialog")?.close();
  rememberScroll();
  // The last page stays in sight until this one is there, but cannot be acted on.
  part("panel").inert = true;

  /** @type {{ about: string, refresh: () => Promise<void> } | undefined} */
  let page;
  let hasArrived = false;
  const refresh = async () => {
    /** @type {About} */
    const about = await get("about", {}, signal);
    if (page?.about !== JSON.stringify(about)) page = { about: JSON.stringify(about), refresh: open({ about, place, signal, reload }) };
    await page.refresh();
    if (!hasArrived && !signal.aborted) arrive(takesFocus);
    hasArrived = true;
  };
  const reload = keepFresh(signal, refresh, () => showOnly("This page has not been loaded yet."));
}

/** @param {Omit<Visit, "machine">} visit */
function open(visit) {
  const { about } = visit;
  const name = visit.place.machine ?? about.machines[0]?.name;
  const place = { ...visit.place, machine: name };
  const machine = about.machines.find((each) => each.name === name);
  showBar([about, place]);
  document.title = [place.id ?? place.state, name, "machine console"].filter(Boolean).join(" · ");
  if (!machine) {
    return async () => showOnly(name === undefined ? "No engine has started on this store yet." : `There is no machine named “${name}”.`);
  }
  return (about.simulator ? simulatorPage : pageOf(place))({ ...visit, machine, place });
}

/** @param {Place} place */
function pageOf({ id, index, parent, by }) {
  if (id !== undefined) return instancePage;
  if (index !== undefined || parent !== undefined) return relatedPage;
  return by === "cause" ? causesPage : by === "time" ? timesPage : overviewPage;
}

/** @param {string} sentence */
function showOnly(sentence) {
  hideGraph();
  fill(part("panel"), el("p", "empty", sentence));
  part("panel").inert = false;
}

/** @param {boolean} takesFocus */
function arrive(takesFocus) {
  const panel = part("panel");
  panel.inert = false;
  restoreScroll();
  const start = panel.querySelector(".question .primary") ?? panel.querySelector(".question a") ?? panel.querySelector("h1");
  if (takesFocus && document.activeElement === document.body && start instanceof HTMLElement) {
    if (start.tabIndex < 0) start.tabIndex = -1;
    start.focus({ preventScroll: true });
  }
}

addEventListener("hashchange", () => show(true));
// The second half of a double click would land on whatever the first has put there.
addEventListener("click", (event) => void (event.detail > 1 && event.target instanceof Element && event.target.closest("a") && event.preventDefault()));
setInterval(refreshMoments, 1000);
show(false);
