// Clicks through a table from a source file. The address holds the answers so far, so a scenario is a link.

import { encode, get } from "./api.js";
import { el, fill, part, section } from "./dom.js";
import { prose, whereabouts } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { link } from "./place.js";
import { headline } from "./timeline.js";

/** @import { BrokenRule, Page, Place, Prompt, Simulation } from "./types.js" */

const PROMPTS = {
  trigger: "What happens next?",
  guard: "Does this guard hold?",
  action: "How does this action end?",
  parked: "It cannot go on by itself.",
};

/** @type {Page} */
export function simulatorPage({ about, machine, place, signal }) {
  const version = Number(place.version ?? usualVersion(machine));
  let isShown = false;
  // The page is made anew when the file is edited, and nothing else can change it.
  return async () => {
    if (isShown) return;
    const { answers, adopted, thorough } = place;
    /** @type {[import("./graph.js").GraphView, Simulation]} */
    const [view, simulation] = await Promise.all([
      showGraph(machine, version, "path", signal),
      get("simulation", { machine: machine.name, version, answers, adopted, thorough: thorough === "true" }, signal),
    ]);
    const error = simulation.broken.find(({ is_warning }) => !is_warning);
    const isUntouched = [answers, adopted, thorough, place.rule].every((part) => part === undefined);
    if (error && isUntouched) return location.replace(`#${encode(placeOf(error, place))}`);

    const { visited, edges, state, active, status } = simulation;
    view.showPath({ states: visited, edges, active: [state, ...active], parked: status === "parked" });
    const story = el("ol", { className: "timeline following", tabIndex: 0 }, simulation.story.map(chapter));
    fill(
      part("panel"),
      el("header", "", el("h1", "", machine.name), el("p", "subtitle", whereabouts(state, active))),
      about.mistakes.length > 0 && mistakes(about.mistakes),
      controls(simulation, place),
      simulation.effects.length > 0 && section("In effect", el("p", "chips", simulation.effects.map((call) => el("code", "", call)))),
      section("Timeline", story),
    );
    story.scrollTop = story.scrollHeight;
    isShown = true;
  };
}

/**
 * The end of the path that breaks a rule.
 * @param {BrokenRule} broken
 * @param {Place} place
 * @returns {Place}
 */
function placeOf({ rule, adopted, answers }, { machine, version }) {
  return { machine, version, rule, adopted: adopted ?? undefined, thorough: "true", answers: answers.join(".") || undefined };
}

/** @param {string[]} lines */
function mistakes(lines) {
  const title = el("b", "", "The file has mistakes, so this is the table as it last was.");
  return el("div", "banner parked", title, el("p", "", prose(lines.join("\n"))));
}

/**
 * @param {Simulation} simulation
 * @param {Place} place
 */
function controls({ answers, adopted, prompt, status, external, broken }, place) {
  /** @type {(answers: number[]) => Place} */
  const after = (answers) => ({ ...place, adopted: adopted ?? undefined, answers: answers.join(".") || undefined });
  const dropped = (place.answers ? place.answers.split(".").length : 0) - answers.length;
  const misfit = `The table no longer fits this address, so ${dropped === 1 ? "its last answer is" : `its last ${dropped} answers are`} left out.`;
  const isThorough = place.thorough === "true";
  const followed = broken.find((each) => {
    return each.rule === place.rule && isThorough && each.adopted === adopted && answers.every((answer, index) => answer === each.answers[index]);
  });

  const ending = el("div", `banner ${status}`, el("b", "", status === "finished" ? "It has finished." : "It could not start."));
  const back = () => [link(after(answers.slice(0, -1)), "button", "Back"), link(after([]), "button", "Start over")];
  const beginnings = () => [
    adopted !== null && link({ ...place, adopted: undefined }, "button", "Create it instead"),
    ...external.map((state) => state !== adopted && link({ ...place, adopted: state }, "button", `Adopt it in ${state}`)),
    link({ ...after([]), thorough: String(!isThorough) }, "button", isThorough ? "Fire events, and let undos succeed" : "Mail events, and ask about undos"),
  ];
  return [
    dropped > 0 && el("p", "banner warn", misfit),
    ...broken.map((each) => breach(each, each === followed ? answers.length : undefined, place)),
    prompt ? ask(prompt, (option) => after([...answers, option]), followed?.answers[answers.length]) : ending,
    el("div", "buttons", answers.length > 0 ? back() : beginnings()),
  ];
}

/**
 * @param {BrokenRule} broken
 * @param {number | undefined} progress How many answers along its path the simulation is, if it is on it.
 * @param {Place} place
 */
function breach(broken, progress, place) {
  const { rule, complaint, is_warning, answers, is_whole } = broken;
  const end = is_whole ? `Here ${complaint}.` : "The simulator cannot follow the path further; `machine check` prints the rest.";
  const where = progress === answers.length ? end : `This is answer ${progress} of ${answers.length} on the path. The next is marked.`;
  return el(
    "div",
    `banner ${is_warning ? "warn" : "bad"}`,
    el("b", "", prose(`\`${rule}\` is broken`)),
    el("p", "", progress === undefined ? link(placeOf(broken, place), "more", "Open the path that breaks it →") : prose(where)),
  );
}

/**
 * @param {Prompt} prompt
 * @param {(option: number) => Place} placeAfter
 * @param {number | undefined} marked
 */
function ask({ about, subject, options }, placeAfter, marked) {
  const choices = options.map(({ label, barred }, index) => {
    if (barred !== null) return el("button", { className: "button", disabled: true, title: barred }, label);
    return link(placeAfter(index), index === marked ? "button primary" : "button", label);
  });
  const content = choices.length > 0 ? el("div", "buttons", choices) : el("p", "", "Nothing can happen any more.");
  const bars = new Set(options.flatMap(({ barred }) => barred ?? []));
  const why = bars.size > 0 && el("p", "small", `${[...bars].join("; ")}.`);
  return el("div", "banner question", el("b", "", PROMPTS[about]), subject && el("code", "", subject), content, why);
}

/** @param {Simulation["story"][number]} chapter */
function chapter({ heading, notes }) {
  return el("li", heading.tone, headline(heading), el("ul", "", notes.map(([text, tone]) => el("li", tone, prose(text)))));
}
