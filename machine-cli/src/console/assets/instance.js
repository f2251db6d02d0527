// One instance: its path on the graph, why it is where it is, and what it waits for.

import { Refusal, get, keepFresh, report } from "./api.js";
import { button, el, fill, painter, part, section } from "./dom.js";
import { isParked, jsonBlock, moment, number, prose, statusPill } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { candidates, suggestions } from "./missing.js";
import { operatorButtons } from "./operator.js";
import { link } from "./place.js";
import { timeline } from "./timeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Activity, Entry, History, Instance, Visit } from "./types.js" */

/** @param {Visit} visit */
export async function showInstance({ about, machine, place, signal }) {
  const query = { machine: machine.name, id: place.id ?? "" };
  const back = () => link({ machine: machine.name }, "back", `← ${machine.name}`);
  const [summary, story, context] = [el("div", "stack"), el("div", ""), el("div", "")];
  /** @type {History} */
  let history = { entries: [], more: false };
  /** @type {Instance | undefined} */
  let known;

  const draw = async (/** @type {Instance} */ instance) => {
    const view = await showGraph(machine.name, instance.version, false, signal);
    view.showPath(path(view.graph, history.entries, instance));
    const earlier = async () => {
      /** @type {History} */
      const older = await get("history", { ...query, version: instance.version, before: history.entries[0]?.step }, signal);
      history = { entries: [...older.entries, ...history.entries], more: older.more };
      await draw(instance);
    };
    const more = history.more && button("Show earlier steps", () => earlier().catch(report));
    fill(story, section("Timeline", more, timeline(history.entries, contextAt, opened)));
    return view.graph.definition;
  };
  /** @type {Set<number>} */
  const opened = new Set();
  /** @type {(step: number) => Promise<string>} */
  const contextAt = (step) => get("context", { ...query, step }, signal);

  /** @type {import("./types.js").Definition} */
  let definition;
  const paint = painter(summary, (/** @type {Instance} */ instance) => [
    heading(back(), instance),
    instance.cause && el("div", "banner parked", el("b", "", "Parked"), el("p", "", prose(instance.cause))),
    operatorButtons({ query, instance, definition, writable: about.writable, refresh }),
    ...waiting(instance),
  ]);
  const paintContext = painter(context, (/** @type {string} */ json) => [section("Context", jsonBlock(json))]);

  async function refresh() {
    /** @type {Instance} */
    const instance = await get("instance", query, signal);
    if (instance.step !== known?.step || instance.created_at !== known.created_at) {
      /** @type {History} */
      const newest = await get("history", { ...query, version: instance.version }, signal);
      const goesOn = instance.created_at === known?.created_at && instance.version === known.version;
      history = goesOn ? joined(history, newest) : newest;
      definition = await draw(instance);
      known = instance;
    }
    // The lease of a dead engine stays on the record after it has run out.
    if (instance.activity?.leased_until && instance.activity.leased_until < Date.now()) instance.activity.leased_until = null;
    paint(instance);
    paintContext(instance.context);
    if (!summary.isConnected) fill(part("panel"), summary, story, context);
  }

  const missing = el("div", "stack");
  const paintMissing = painter(missing, (/** @type {Parameters<typeof suggestions>[0]} */ similar) => [
    el("header", "", back(), el("h1", "", "Not found")),
    el("p", "empty", `${machine.name} has no instance “`, el("bdi", "", query.id), "”."),
    ...suggestions(similar),
  ]);
  async function showMissing() {
    known = undefined;
    const [view, similar] = await Promise.all([
      showGraph(machine.name, usualVersion(machine), false, signal),
      candidates(about, query.id, signal),
    ]);
    view.showPath({ states: [], edges: [], state: undefined, parked: false });
    paintMissing(similar);
    if (!missing.isConnected) fill(part("panel"), missing);
  }

  await keepFresh(signal, () =>
    refresh().catch((error) => {
      if (error instanceof Refusal && error.status === 404) return showMissing();
      throw error;
    }),
  );
}

/**
 * Keeps the earlier steps that the reader has asked for, if the newest ones follow on from them.
 * @param {History} known
 * @param {History} newest
 * @returns {History}
 */
function joined(known, newest) {
  const overlap = known.entries.findIndex((entry) => entry.step === newest.entries[0]?.step);
  return overlap < 0 ? newest : { entries: [...known.entries.slice(0, overlap), ...newest.entries], more: known.more };
}

/**
 * @param {import("./types.js").Graph} graph
 * @param {Entry[]} entries
 * @param {Instance} instance
 */
function path(graph, entries, { state, status }) {
  const start = ({ kind, source } = { kind: "", source: "" }) => {
    const fits = (/** @type {(typeof graph.edges)[number]} */ edge) => edge.kind === "start" && graph.nodes[edge.to] === source;
    return kind === "created" ? graph.edges.findIndex(fits) : kind === "adopted" ? graph.edges.findLastIndex(fits) : -1;
  };
  const edges = [start(entries[0]), ...entries.flatMap((entry) => entry.edge ?? [])];
  return { states: entries.map((entry) => entry.source), edges, state, parked: isParked(status) };
}

/**
 * @param {HTMLElement} back
 * @param {Instance} instance
 */
function heading(back, { id, state, entering, status, version, created_at, updated_at }) {
  return el(
    "header",
    "",
    back,
    el("h1", "", el("bdi", "", id), statusPill(status)),
    el("p", "subtitle", "In ", el("b", "", state), entering ? [", entering ", el("b", "", entering)] : []),
    el("p", "small", `Version ${version} · created `, moment(created_at), " · changed ", moment(updated_at)),
  );
}

/**
 * What the instance is doing, waits for, and could undo.
 * @param {Instance} instance
 */
function waiting({ status, activity, timers, inbox, inbox_len, effects }) {
  const line = (/** @type {string} */ name, /** @type {Child[]} */ ...notes) =>
    el("li", "fact", el("code", "", name), el("span", "small", notes));
  const card = (/** @type {string} */ title, /** @type {HTMLElement[]} */ lines) =>
    lines.length > 0 && section(title, el("ul", "card", lines));
  const tally = (/** @type {number} */ count, /** @type {string} */ noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
  const attempts = (/** @type {Activity} */ { action, failures, takeovers, retry_at, leased_until }) => {
    const doing = retry_at !== null ? ["next ", moment(retry_at)] : [leased_until === null ? "waits for an engine" : "running"];
    const notes = [failures > 0 && [tally(failures, "failed attempt")], takeovers > 0 && [tally(takeovers, "takeover")], !isParked(status) && doing];
    return line(action, ...notes.flatMap((note) => (note ? [" · ", ...note] : [])).slice(1));
  };
  const letters = inbox.map(({ event, payload, actor, deferred, at }) => {
    const letter = line(event, deferred && "deferred · ", "sent ", moment(at), ...(actor ? [" by ", el("bdi", "", actor)] : []));
    if (payload) letter.append(el("code", "payload", payload));
    return letter;
  });
  const unlisted = inbox_len > inbox.length ? [el("li", "fact small", `and ${number(inbox_len - inbox.length)} more`)] : [];
  return [
    card("Action", activity ? [attempts(activity)] : []),
    card("Timers", timers.map(({ trigger, state, due }) => line(trigger, `of ${state} · due `, moment(due)))),
    card("Waiting mail", [...letters, ...unlisted]),
    effects.length > 0 && section("In effect", el("p", "chips", effects.map((action) => el("code", "", action)))),
  ];
}
