// Where a machine's instances are: counts on the graph, and beside it the totals or a list.

import { get } from "./api.js";
import { backlogSections, indexFinder } from "./backlog.js";
import { el, fill, painter, part, section } from "./dom.js";
import { STATUSES, isParked, moment, number, prose, statusPill } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { go, link } from "./place.js";

/** @import { GraphView } from "./graph.js" */
/** @import { Backlog, Census, Listing, Overdue, Page, Place, Summary } from "./types.js" */

const MOST_PARKED_SHOWN = 5;

/** @type {Page} */
export function overviewPage({ machine, place, signal }) {
  const drawn = Number(place.version ?? usualVersion(machine));
  const home = { machine: machine.name, version: place.version };
  const draw = async () => {
    const view = await showGraph(machine, drawn, "counts", signal);
    view.onState((state) => go(state === place.state ? home : { ...home, state }));
    view.select(place.state === undefined ? [] : [place.state]);
    return view;
  };

  const isList = place.state !== undefined || place.status !== undefined;
  const [counted, finder, waiting] = [el("div", "parts"), el("div", "parts"), el("div", "parts")];
  const paint = painter(counted, (/** @type {[Census["counts"], Listing, Overdue[]]} */ [counts, listing, overdue]) =>
    isList ? list(home, place, counts, listing) : totals(home, counts, listing, overdue),
  );
  // Each is drawn apart, so that a lag that grows does not close a list of choices.
  const paintFinder = painter(finder, (/** @type {Backlog["indexes"]} */ indexes) => [indexFinder(machine.name, indexes)]);
  const paintWaiting = painter(waiting, backlogSections);
  return async () => {
    // Counting is the slow part, so it does not wait for the drawing.
    /** @type {[GraphView, Census, Overdue[], Backlog | undefined]} */
    const [view, { counts, in_regions, traffic }, overdue, backlog] = await Promise.all([
      draw(),
      get("census", { ...home, drawn }, signal),
      isList ? [] : get("overdue", { machine: machine.name }, signal),
      isList ? undefined : get("backlog", { machine: machine.name }, signal),
    ]);
    view.showCounts(byState([...counts, ...in_regions]), traffic);
    const shown = place.state === undefined ? counts : [...counts, ...in_regions];
    const filter = isList ? { state: place.state, status: place.status, after: place.after } : { status: "parked", limit: MOST_PARKED_SHOWN };
    // To learn from a list that nothing matches, a store may have to read every instance.
    const isEmpty = total(shown, filter) === 0;
    paint([shown, isEmpty ? { instances: [], more: false } : await get("instances", { ...home, ...filter }, signal), overdue]);
    if (backlog) {
      paintFinder(backlog.indexes);
      paintWaiting(backlog);
    }
    if (!counted.isConnected && !signal.aborted) fill(part("panel"), counted, finder, waiting);
  };
}

/** @param {Census["counts"]} counts */
function byState(counts) {
  /** @type {Map<string, { all: number, parked: number }>} */
  const states = new Map();
  for (const { state, status, instances } of counts) {
    const { all, parked } = states.get(state) ?? { all: 0, parked: 0 };
    states.set(state, { all: all + instances, parked: parked + (isParked(status) ? instances : 0) });
  }
  return states;
}

/**
 * @param {Census["counts"]} counts
 * @param {Place} filter
 */
function total(counts, { state, status = "all" }) {
  const matching = counts.filter((count) => {
    const statusFits = status === "all" || status === count.status || (status === "parked" && isParked(count.status));
    return statusFits && (state ?? count.state) === count.state;
  });
  return matching.reduce((sum, count) => sum + count.instances, 0);
}

/**
 * @param {Place} home
 * @param {Census["counts"]} counts
 * @param {Listing} parked
 * @param {Overdue[]} overdue
 */
function totals(home, counts, parked, overdue) {
  const tile = (/** @type {string} */ status) => {
    const count = total(counts, { status });
    return link({ ...home, status }, `tile ${count ? status : ""}`, el("b", "", number(count)), status);
  };
  const states = [...byState(counts)].sort(([a, first], [b, second]) => second.all - first.all || a.localeCompare(b));
  const bar = (/** @type {(typeof states)[number]} */ [state, count]) => {
    const meter = el("span", "meter", el("i", "parked"), el("i", total(counts, { state, status: "finished" }) ? "finished" : "running"));
    const fullest = states[0]?.[1].all ?? 1;
    meter.style.gridTemplateColumns = [count.parked, count.all - count.parked]
      .map((share) => (share ? `max(2px, ${(100 * share) / fullest}%)` : "0"))
      .join(" ");
    return el("li", "", link({ ...home, state }, "share", el("span", "name", state), meter, el("b", "", number(count.all))));
  };
  const [all, allParked] = [total(counts, {}), total(counts, { status: "parked" })];
  return [
    el(
      "header",
      "",
      el("h1", "", home.machine),
      el("p", "subtitle", link({ ...home, status: "all" }, "", `${number(all)} ${all === 1 ? "instance" : "instances"}`)),
    ),
    el("div", "tiles", ["running", "parked", "finished"].map(tile)),
    overdue.length > 0 && unserved(home, overdue),
    parked.instances.length > 0 &&
      section(
        "Waiting for an operator",
        instanceList(home, parked.instances),
        parked.more && link({ ...home, status: "parked" }, "more", `All ${number(allParked)} parked →`),
        link({ ...home, by: "cause" }, "more", "By cause →"),
      ),
    states.length > 0 && section("By state", el("ul", "", states.map(bar)), link({ ...home, by: "time" }, "more", "Where the time goes →")),
  ];
}

/**
 * @param {Place} home
 * @param {Overdue[]} overdue
 */
function unserved({ machine }, overdue) {
  const line = (/** @type {Overdue} */ { id, state, version, since, unreadable }) => {
    const why = unreadable && el("span", { className: "why", title: unreadable }, prose(unreadable));
    const where = el("span", "where", `${state}, version ${version}`);
    return el("li", "", link({ machine, id }, "instance", el("bdi", "id", id), el("span", "pill warn", "Overdue"), where, moment(since), why));
  };
  const advice = "Is an engine running that has their version? `machine list --overdue` lists more.";
  return section("No engine has taken these up", el("ul", "card", overdue.map(line)), el("p", "small", prose(advice)));
}

/**
 * @param {Place} home
 * @param {Place} place
 * @param {Census["counts"]} counts
 * @param {Listing} listing
 */
function list(home, { state, status = "all", after }, counts, listing) {
  const tab = (/** @type {[string, string]} */ [name, label]) => {
    const count = total(counts, { state, status: name });
    const tab = link({ ...home, state, status: name }, "", label, el("b", "", number(count)));
    tab.ariaCurrent = String(name === status);
    return (count > 0 || name === status) && tab;
  };
  const { running, finished } = STATUSES;
  const last = listing.instances.at(-1);
  return [
    el("header", "", link(home, "back", `← ${home.machine}`), el("h1", "", state ?? "Instances")),
    el("nav", "tabs", Object.entries({ all: "All", running, parked: "Parked", finished }).map(tab)),
    last ? instanceList(home, listing.instances) : el("p", "empty", "No instance is here."),
    el(
      "nav",
      "pages",
      after !== undefined && link({ ...home, state, status }, "button", "First page"),
      listing.more && link({ ...home, state, status, after: last?.id }, "button", "Next page"),
    ),
  ];
}

/**
 * @param {Place} home
 * @param {Summary[]} summaries
 */
export function instanceList({ machine }, summaries) {
  return el("ul", "card", summaries.map((summary) => el("li", "", instanceLine(machine, summary))));
}

/**
 * @param {string | undefined} machine
 * @param {Summary} summary
 */
export function instanceLine(machine, { id, state, entering, status, cause, updated_at }) {
  const where = el("span", "where", entering ? `${state} → ${entering}` : state);
  const why = cause && el("span", { className: "why", title: cause }, prose(cause));
  return link({ machine, id }, "instance", el("bdi", "id", id), statusPill(status), where, moment(updated_at), why);
}
