// The journal as a story: a heading for each transition, and under it what its actions did.

import { Refusal } from "./api.js";
import { el, fill } from "./dom.js";
import { clock, jsonBlock, prose } from "./format.js";

/** @import { Entry } from "./types.js" */

/**
 * How each kind of entry reads after its action's or event's name, and its tone.
 * @type {Record<string, [words: string, tone: string] | undefined>}
 */
const WORDS = {
  action_completed: ["completed", "good"],
  attempt_failed: ["failed, and will be tried again", "warn"],
  action_failed: ["failed", "bad"],
  in_doubt: ["may have taken effect, and has no undo", "warn"],
  undone: ["completed, as an undo", "undo"],
  undo_failed: ["failed, as an undo", "bad"],
  taken_over: ["was taken over from a dead engine", "warn"],
  rejected: ["was rejected", "bad"],
  parked: ["Parked", "bad"],
  deferred: ["was deferred", "warn"],
  dropped: ["was dropped", "warn"],
  retried: ["Retried", "operator"],
  skipped: ["Skipped", "operator"],
};
const OWN_CHAPTER = ["created", "adopted", "started", "moved", "migrated", "parked", "retried", "skipped", "deferred", "dropped"];
const FAILURES = ["rejected", "failed", "action_failed", "undo_failed"];
/** The heading tells all that these do. */
const UNSAID = ["started", "completed", "diverted", "failed"];

/**
 * Groups the entries of each transition.
 * @param {Entry[]} entries
 */
function chapters(entries) {
  /** @type {Entry[][]} */
  const chapters = [];
  let isOpen = false;
  for (const entry of entries) {
    if (!isOpen || OWN_CHAPTER.includes(entry.kind)) chapters.push([]);
    chapters.at(-1)?.push(entry);
    isOpen = entry.kind === "started" || ![...OWN_CHAPTER, "completed", "diverted"].includes(entry.kind);
  }
  return chapters;
}

/**
 * @param {Entry} first
 * @param {Entry} last
 * @param {Entry[]} entries
 * @returns {[title: string, detail: string, tone: string]}
 */
function headline(first, last, entries) {
  const { kind, source, event, action } = first;
  const target = last.target ?? first.target;
  const way = target === null ? `stays in ${source}` : `${source} → ${target}`;
  switch (kind) {
    case "created":
    case "adopted":
      return [kind === "created" ? "Created" : "Adopted", `in ${source}`, "good"];
    case "moved":
      return ["Moved", way, "operator"];
    case "migrated":
      return [`Migrated to version ${first.version}`, way, "operator"];
    case "deferred":
    case "dropped":
      return [`${event} ${WORDS[kind]?.[0]}`, `in ${source}`, "warn"];
    case "parked":
    case "retried":
    case "skipped":
      return [[WORDS[kind]?.[0], kind === "skipped" && action].filter(Boolean).join(" "), `in ${source}`, WORDS[kind]?.[1] ?? ""];
    default: {
      const hasArrived = last.kind === "completed" || last.kind === "diverted";
      const tone = last.kind === "completed" ? "good" : hasArrived || entries.some(({ kind }) => FAILURES.includes(kind)) ? "bad" : "open";
      return [event ?? "Automatic step", hasArrived ? way : target ? `${way}, not reached` : `in ${source}`, tone];
    }
  }
}

/** @param {Entry} entry */
function cause({ cause, action }) {
  // The line above has already said which action failed.
  return cause && el("p", "cause", prose(cause.replace(`\`${action}\` failed: `, "")));
}

/**
 * @param {Entry[]} entries Oldest first.
 * @param {(step: number) => Promise<string>} contextAt
 * @param {Set<number>} opened The lines whose context shows, kept from one drawing to the next.
 */
export function timeline(entries, contextAt, opened) {
  /**
   * A line that opens to show the context at its step, with the changes since step `since` marked.
   * @param {number} key
   * @param {{ step: number, since: number }} steps
   * @param {import("./dom.js").Child[]} content
   */
  const line = (key, { step, since }, ...content) => {
    const body = el("div", "");
    const details = el("details", { open: opened.has(key) }, el("summary", { title: "Show the context at this step" }, content), body);
    details.ontoggle = async () => {
      if (!details.open) return void opened.delete(key);
      opened.add(key);
      try {
        // The step before may have been trimmed, or not exist.
        const [now, before] = await Promise.all([contextAt(step), since > 0 ? contextAt(since).catch(() => undefined) : undefined]);
        fill(body, el("p", "small", `Context at step ${step}`), jsonBlock(now, before));
      } catch (error) {
        fill(body, el("p", "cause", error instanceof Refusal ? error.message : "The context could not be fetched."));
      }
    };
    return details;
  };

  const detail = (/** @type {Entry} */ entry) => {
    const [words, tone] = WORDS[entry.kind] ?? [entry.kind, ""];
    const name = entry.action ? [el("code", "", entry.action), ` ${words}`] : [`${entry.event ?? "The step"} ${words}`];
    const attempt = entry.attempt !== null && (entry.attempt > 1 || tone !== "good") && tone !== "undo";
    const steps = { step: entry.step, since: entry.step - 1 };
    const summary = line(-entry.step, steps, el("span", "", name), attempt && el("span", "small", `attempt ${entry.attempt}`));
    return el("li", tone, summary, cause(entry));
  };

  let previous = Date.now();
  const chapter = (/** @type {Entry[]} */ entries) => {
    const [first, last] = /** @type {[Entry, Entry]} */ ([entries[0], entries.at(-1)]);
    const [title, where, tone] = headline(first, last, entries);
    const time = clock(first.at, previous);
    previous = first.at;
    const details = entries.filter(({ kind }) => !UNSAID.includes(kind) && !OWN_CHAPTER.includes(kind));
    const [payload, actor] = [entries.find((entry) => entry.payload)?.payload, entries.find((entry) => entry.actor)?.actor];
    const heading = el("span", "", el("b", "", title), " ", el("span", "where", where));
    return el(
      "li",
      tone,
      line(last.step + (first === last ? 0.5 : 0), { step: last.step, since: first.step - 1 }, heading, time),
      actor && el("p", "small", "by ", el("bdi", "", actor)),
      payload && el("code", "payload", payload),
      details.length > 0 ? el("ul", "", details.map(detail)) : cause(last),
    );
  };
  return el("ol", "timeline", chapters(entries).map(chapter));
}
