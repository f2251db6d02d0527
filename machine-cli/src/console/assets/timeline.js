// The journal as the server tells it: a heading for each transition, and under it what its actions did.

import { Refusal } from "./api.js";
import { el, fill } from "./dom.js";
import { clock, jsonBlock, prose } from "./format.js";

/** @import { Chapter, Heading, Moment, Note } from "./types.js" */

/** @param {Heading} heading */
export function headline({ title, way }) {
  return el("span", "", el("b", "", title), " ", el("span", "where", way));
}

/** @param {string | null} text */
export function cause(text) {
  return text && el("p", "cause", prose(text));
}

/**
 * @param {Chapter[]} chapters Oldest first.
 * @param {(step: number) => Promise<string>} contextAt
 * @param {Set<string>} opened The lines whose context shows, kept from one drawing to the next.
 */
export function timeline(chapters, contextAt, opened) {
  /**
   * A line that opens to show the context at its step, with what it changed marked.
   * @param {string} key
   * @param {Moment} moment
   * @param {import("./dom.js").Child[]} content
   */
  const line = (key, { step, unchanged_at }, ...content) => {
    const body = el("div", "");
    const details = el("details", { open: opened.has(key) }, el("summary", { title: "Show the context at this step" }, content), body);
    details.ontoggle = async () => {
      if (!details.open) return void opened.delete(key);
      opened.add(key);
      try {
        const isTrimmed = unchanged_at !== null && unchanged_at < (chapters[0]?.first_step ?? 0);
        const earlier = unchanged_at === null ? undefined : contextAt(unchanged_at);
        const [now, before] = await Promise.all([contextAt(step), isTrimmed ? earlier?.catch(() => undefined) : earlier]);
        const unmarked = isTrimmed && before === undefined && ". The step before is gone, so no change is marked.";
        fill(body, el("p", "small", `Context at step ${step}`, unmarked), jsonBlock(now, before));
      } catch (error) {
        fill(body, cause(`${error instanceof Refusal ? error.message : "No answer came"}. Open this line again to retry.`));
      }
    };
    return details;
  };

  const note = (/** @type {Note} */ note) => {
    const attempt = note.attempt !== null && el("span", "small", `attempt ${note.attempt}`);
    return el("li", note.tone, line(`${note.step} ${note.text}`, note, el("span", "", prose(note.text)), attempt), cause(note.cause));
  };

  let previous = Date.now();
  const draw = (/** @type {Chapter} */ chapter) => {
    const { heading, notes, at, first_step, actor, payload } = chapter;
    const time = clock(at, previous);
    previous = at;
    return el(
      "li",
      heading.tone,
      line(`${first_step} ${heading.title} ${heading.way}`, chapter, headline(heading), time),
      actor && el("p", "small", "by ", el("bdi", "", actor)),
      payload && el("code", "payload", payload),
      notes.length > 0 && el("ul", "", notes.map(note)),
      cause(heading.cause),
    );
  };
  return el("ol", "timeline", chapters.map(draw));
}
