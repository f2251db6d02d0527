// What became of the operator's last write. It stays at the top of the page, wherever the reader goes, until dismissed.

import { button, el, painter, part } from "./dom.js";
import { prose } from "./format.js";
import { link } from "./place.js";

/** @import { Chapter, Instance, Place, Tone } from "./types.js" */
/** @typedef {{ machine: string, id: string }} Query */

const ACTOR = "console";

/** @type {{ query: Query, follow: (instance: Instance, chapters: Chapter[]) => void } | undefined} */
let followed;

const paint = painter(part("outcome"), (/** @type {[Place, string, Tone] | null} */ outcome) => {
  if (!outcome) return [];
  const [place, text, tone] = outcome;
  const dismiss = () => {
    followed = undefined;
    paint(null);
  };
  return [el("div", tone, el("p", "", link(place, "", el("bdi", "", place.id ?? place.machine)), ": ", prose(text)), button("Dismiss", dismiss))];
});

/**
 * Says how far a write to many instances has come.
 * @param {string} machine
 * @param {string} text
 * @param {Tone} tone
 */
export function report(machine, text, tone) {
  followed = undefined;
  paint([{ machine, by: "cause" }, text, tone]);
}

/**
 * Says that a write is under way. The result says how it ended.
 * @param {Query} query
 * @param {Instance} before The instance as the operator saw it.
 * @param {"Retry" | "Skip" | "Move" | "Send"} command
 * @param {{ state?: string, event?: string }} values
 */
export function announce(query, before, command, { state, event }) {
  const name = { Retry: "the retry", Skip: "the skip", Move: `the move to ${state}`, Send: `sending ${event}` }[command];
  const say = (/** @type {string} */ text, /** @type {Tone} */ tone) => paint([query, text, tone]);
  const earlierLetters = before.inbox.filter((letter) => letter.event === event && letter.actor === ACTOR).length;

  /** @type {(instance: Instance, chapters: Chapter[]) => void} */
  const follow = ({ inbox }, chapters) => {
    const since = chapters.filter(({ first_step }) => first_step > before.step);
    const own = command === "Send" ? since.filter(({ consumes, actor }) => consumes === event && actor === ACTOR)[earlierLetters] : since[0];
    if (own) {
      const told = since.slice(since.indexOf(own));
      const [first, last] = [own, told.at(-1) ?? own];
      const tone = told.some(({ heading }) => heading.tone === "bad") ? "bad" : last.heading.tone;
      say(first === last ? sentence(first) : `${sentence(first)} Latest: ${sentence(last)}`, tone);
    } else if (inbox.some((letter) => letter.event === event && letter.deferred)) {
      say(`${event} is deferred, and waits for the next state.`, "warn");
    }
  };

  followed = undefined;
  say(`${name} has been asked for, and may still happen.`, "warn");
  return {
    done() {
      say(command === "Send" ? `${event} is in the inbox, and waits for an engine.` : `${name} is done.`, "operator");
      followed = { query, follow };
    },
    /** @param {string} why */
    failed: (why) => say(`${name} did not succeed: ${why}`, "bad"),
  };
}

/**
 * Tells what has come of the last write, if that was to this instance.
 * @param {Query} query
 * @param {Instance} instance
 * @param {Chapter[]} chapters
 */
export function followUp({ machine, id }, instance, chapters) {
  if (followed?.query.machine === machine && followed.query.id === id) followed.follow(instance, chapters);
}

/** @param {Chapter} chapter */
function sentence({ heading: { title, way, cause, tone }, notes }) {
  const failure = tone === "bad" && notes.findLast((note) => note.cause);
  const why = failure ? `${failure.text}: ${failure.cause}` : cause;
  return `${title}, ${way}${why ? ` (${why})` : ""}.`;
}
