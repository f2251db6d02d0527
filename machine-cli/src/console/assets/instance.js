// One instance: its path on the graph, why it is where it is, and what it waits for.

import { Refusal, get } from "./api.js";
import { button, el, fill, painter, part, section } from "./dom.js";
import { isParked, jsonBlock, moment, number, prose, statusPill, whereabouts } from "./format.js";
import { showGraph } from "./graph.js";
import { couldBeId, missingPage } from "./missing.js";
import { operatorButtons } from "./operator.js";
import { followUp } from "./outcome.js";
import { link } from "./place.js";
import { relations } from "./related.js";
import { timeline } from "./timeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Activity, Definition, Entry, History, Instance, Page } from "./types.js" */

const STEPS_A_PAGE = 100;

/** @type {Page} */
export function instancePage(visit) {
  const { about, machine, place, signal, reload } = visit;
  const query = { machine: machine.name, id: place.id ?? "" };
  const [summary, story, context] = [el("div", "stack"), el("div", ""), el("div", "")];
  let steps = STEPS_A_PAGE;
  /** @type {{ key: string, history: History } | undefined} */
  let known;
  /** @type {Definition} */
  let definition;

  const paint = painter(summary, (/** @type {[Instance, Doing[]]} */ [instance, doing]) => [
    heading(link({ machine: machine.name }, "back", `← ${machine.name}`), instance),
    instance.cause && el("div", "banner parked", el("b", "", "Parked"), el("p", "", prose(instance.cause))),
    operatorButtons({ query, instance, definition, writable: about.writable, reload }),
    ...waiting(instance, doing),
    ...relations(machine.name, instance),
  ]);
  /** @type {Set<string>} */
  const opened = new Set();
  /** @type {(step: number) => Promise<string>} */
  const contextAt = (step) => get("context", { ...query, step }, signal);
  const paintStory = painter(story, (/** @type {[History, number]} */ [{ chapters, more, trimmed }, shown]) => {
    const earlier = () => {
      steps = shown + STEPS_A_PAGE;
      reload();
    };
    const start = more ? button("Show earlier steps", earlier) : trimmed && el("p", "small", "The steps before these have been trimmed.");
    return [section("Timeline", start, timeline(chapters, contextAt, opened))];
  });
  const paintContext = painter(context, (/** @type {string} */ json) => [section("Context", jsonBlock(json))]);

  async function show(/** @type {Instance} */ instance) {
    const [{ step, created_at, version }, shown] = [instance, steps];
    const key = String([step, created_at, version, shown]);
    /** @type {[import("./graph.js").GraphView, History]} */
    const [view, history] = await Promise.all([
      showGraph(machine, version, "path", signal),
      known?.key === key ? known.history : get("history", { ...query, version, steps: shown }, signal),
    ]);
    [known, definition] = [{ key, history }, view.graph.definition];
    view.showPath(path(view.graph, history.entries, instance));
    paint([instance, instance.activities.map(doing)]);
    paintStory([history, shown]);
    paintContext(instance.context);
    followUp(query, instance, history.chapters);
    if (!summary.isConnected) fill(part("panel"), summary, story, context);
  }

  const showMissing = missingPage(visit);
  return async () => {
    if (!couldBeId(query.id)) return showMissing(false);
    /** @type {Instance | undefined} */
    const instance = await get("instance", query, signal).catch((error) => {
      if (!(error instanceof Refusal) || error.status !== 404) throw error;
    });
    await (instance ? show(instance) : showMissing(known === undefined));
  };
}

/** @typedef {"pauses" | "overdue" | "running" | "unclaimed"} Doing */

/**
 * A retry's time, and the lease of a dead engine, stay on the record after they have passed.
 * @param {Activity} activity
 */
function doing({ retry_at, leased_until }) {
  if (retry_at !== null) return retry_at > Date.now() ? "pauses" : "overdue";
  return leased_until !== null && leased_until > Date.now() ? "running" : "unclaimed";
}

/**
 * @param {import("./types.js").Graph} graph
 * @param {Entry[]} entries
 * @param {Instance} instance
 */
function path(graph, entries, { active, status }) {
  const start = ({ kind, source } = { kind: "", source: "" }) => {
    const fits = (/** @type {(typeof graph.edges)[number]} */ edge) => edge.kind === "start" && graph.nodes[edge.to] === source;
    return kind === "created" ? graph.edges.findIndex(fits) : kind === "adopted" ? graph.edges.findLastIndex(fits) : -1;
  };
  const edges = [start(entries[0]), ...entries.flatMap((entry) => entry.edge ?? [])];
  return { states: entries.flatMap(({ source, target, edge }) => (edge !== null && target ? [source, target] : [source])), edges, active, parked: isParked(status) };
}

/**
 * @param {HTMLElement} back
 * @param {Instance} instance
 */
function heading(back, { id, state, active, entering, status, version, created_at, updated_at }) {
  return el(
    "header",
    "",
    back,
    el("h1", "", el("bdi", "", id), statusPill(status)),
    el("p", "subtitle", whereabouts(state, active.filter((leaf) => leaf !== state)), entering ? [", entering ", el("b", "", entering)] : []),
    el("p", "small", `Version ${version} · created `, moment(created_at), " · changed ", moment(updated_at)),
  );
}

/**
 * What the instance is doing, waits for, and could undo.
 * @param {Instance} instance
 * @param {Doing[]} doings
 */
function waiting({ status, activities, timers, inbox, inbox_len, effects }, doings) {
  const line = (/** @type {string} */ name, /** @type {Child[]} */ ...notes) =>
    el("li", "fact", el("code", "", name), el("span", "small", notes));
  const card = (/** @type {string} */ title, /** @type {HTMLElement[]} */ lines) =>
    lines.length > 0 && section(title, el("ul", "card", lines));
  const tally = (/** @type {number} */ count, /** @type {string} */ noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
  const attempts = (/** @type {Activity} */ { action, failures, takeovers, retry_at }, /** @type {number} */ index) => {
    const [due, doing] = [moment(retry_at ?? 0), doings[index]];
    const words = { pauses: ["next ", due], overdue: ["waits for an engine, and was due ", due], running: ["running"], unclaimed: ["waits for an engine"] };
    const notes = [failures > 0 && [tally(failures, "failed attempt")], takeovers > 0 && [tally(takeovers, "takeover")], !isParked(status) && doing && words[doing]];
    return line(action, ...notes.flatMap((note) => (note ? [" · ", ...note] : [])).slice(1));
  };
  const letters = inbox.map(({ event, payload, actor, deferred, at }) => {
    const letter = line(event, deferred && "deferred · ", "sent ", moment(at), ...(actor ? [" by ", el("bdi", "", actor)] : []));
    if (payload) letter.append(el("code", "payload", payload));
    return letter;
  });
  const unlisted = inbox_len > inbox.length ? [el("li", "fact small", `and ${number(inbox_len - inbox.length)} more`)] : [];
  return [
    card("Action", activities.map(attempts)),
    card("Timers", timers.map(({ trigger, state, due }) => line(trigger, `of ${state} · due `, moment(due)))),
    card("Waiting mail", [...letters, ...unlisted]),
    effects.length > 0 && section("In effect", el("p", "chips", effects.map((action) => el("code", "", action)))),
  ];
}
