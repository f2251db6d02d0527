// Clicks through a table from a source file. The address holds the answers so far, so a scenario is a link.

import { el, fill, part, section } from "./dom.js";
import { prose } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { link } from "./place.js";
import { Simulation } from "./simulation.js";

/** @import { Chapter, Question } from "./simulation.js" */
/** @import { Visit } from "./types.js" */

const PROMPTS = { trigger: "What happens next?", guard: "Does this guard hold?", action: "How does this action end?" };

/** @type {import("./types.js").Page} */
export function simulatorPage(visit) {
  let isShown = false;
  return async () => {
    if (!isShown) await showSimulator(visit);
    isShown = true;
  };
}

/** @param {Visit} visit */
async function showSimulator({ machine, place, signal }) {
  const view = await showGraph(machine, Number(place.version ?? usualVersion(machine)), false, signal);
  const answers = place.answers ? place.answers.split(".").map(Number) : [];
  const { state, status, visited, taken, effects, story, question } = new Simulation(view.graph, answers);

  const ways = new Set(taken.map(String));
  const edges = view.graph.edges.flatMap((edge, index) => (edge.rows.some((row) => ways.has(String(row))) ? [index] : []));
  view.showPath({ states: visited, edges: [0, ...edges], state, parked: status === "parked" });

  const after = (/** @type {number[]} */ answers) => ({ ...place, answers: answers.join(".") || undefined });
  const ask = (/** @type {Question} */ { about, subject, options }) => {
    const choices = options.map((option, index) => link(after([...answers, index]), "button", option));
    const content = choices.length > 0 ? el("div", "buttons", choices) : el("p", "", "Nothing can happen any more.");
    return el("div", "banner question", el("b", "", PROMPTS[about]), about !== "trigger" && el("code", "", subject), content);
  };
  const ending = status === "finished" ? "It has finished." : "It cannot go on by itself.";
  fill(
    part("panel"),
    el("header", "", el("h1", "", machine.name), el("p", "subtitle", "In ", el("b", "", state))),
    question ? ask(question) : el("div", `banner ${status}`, el("b", "", ending)),
    answers.length > 0 &&
      el("div", "buttons", link(after(answers.slice(0, -1)), "button", "Back"), link(after([]), "button", "Start over")),
    effects.length > 0 && section("In effect", el("p", "chips", effects.map(({ action }) => el("code", "", action)))),
    section("Timeline", el("ol", "timeline", story.map(chapter))),
  );
}

/** @param {Chapter} chapter */
function chapter({ title, way, tone, notes }) {
  const lines = notes.map(([text, tone]) => el("li", tone, prose(text)));
  return el("li", tone, el("b", "", title), " ", el("span", "where", way), el("ul", "", lines));
}
