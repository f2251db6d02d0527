// Where the time goes: how long instances stay in each state, and which have waited longest.

import { get } from "./api.js";
import { button, el, painter, part, section } from "./dom.js";
import { duration, moment, number } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { go, link } from "./place.js";

/** @import { Page, StateTimes, Times } from "./types.js" */

const MOST_IDLE = 8;

/** @type {Page} */
export function timesPage({ machine, place, signal, reload }) {
  const home = { machine: machine.name, version: place.version };
  /** @type {number | undefined} */
  let newerThan;

  const paint = painter(part("panel"), (/** @type {[Times, string[]]} */ [times, drawn]) => {
    const again = () => {
      newerThan = times.began;
      reload();
    };
    const states = times.states.filter(({ state, stays }) => stays > 0 && drawn.includes(state));
    const idle = times.states.flatMap(({ state, idle }) => idle.map((each) => ({ ...each, state })));
    idle.sort((first, second) => first.since - second.since);
    const idleLine = (/** @type {(typeof idle)[number]} */ { id, state, since }) =>
      el("li", "", link({ machine: machine.name, id }, "instance", el("bdi", "id", id), el("span", "where", state), moment(since)));
    return [
      el("header", "", link(home, "back", `← ${machine.name}`), el("h1", "", "Where the time goes"), basis(times)),
      states.length > 0 && section("Stays that have ended", table(states)),
      times.is_whole && states.length === 0 && el("p", "empty", "No instance has left a state yet."),
      idle.length > 0 && section("Longest without a change", el("ul", "card", idle.slice(0, MOST_IDLE).map(idleLine))),
      el("fieldset", "", button("Measure again", again)),
    ];
  });
  return async () => {
    /** @type {[import("./graph.js").GraphView, Times]} */
    const [view, times] = await Promise.all([
      showGraph(machine, Number(place.version ?? usualVersion(machine)), "times", signal),
      get("times", { ...home, newer_than: newerThan }, signal),
    ]);
    view.onState((state) => go({ ...home, state }));
    view.showTimes(times.states);
    const { states } = view.graph.definition;
    // A region lasts just as long as the state that has it.
    const regions = states.flatMap(({ regions = [] }) => regions);
    paint([times, states.map(({ name }) => name).filter((name) => !regions.includes(name))]);
  };
}

/** @param {Times} times */
function basis({ is_whole, began, instances, listed, journals }) {
  if (!is_whole) return el("p", "small", `Measuring: ${number(listed)} of ${number(Math.max(instances, listed))} instances so far.`);
  const which = journals === listed ? `all ${number(listed)}` : `${number(journals)} of ${number(listed)}`;
  return el("p", "small", "Measured ", moment(began), `, from the journals of ${which} instances.`);
}

/** @param {StateTimes[]} states */
function table(states) {
  const headings = ["State", "Stays", "Median", "95%"].map((heading) => el("th", { scope: "col" }, heading));
  const line = (/** @type {StateTimes} */ { state, stays, median, p95 }) =>
    el("tr", "", el("th", { scope: "row" }, state), [number(stays), duration(median ?? 0), duration(p95 ?? 0)].map((cell) => el("td", "", cell)));
  const lines = states.toSorted((first, second) => second.total - first.total).map(line);
  return el("table", "times", el("thead", "", el("tr", "", headings)), el("tbody", "", lines));
}
