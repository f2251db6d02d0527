// The simulator has its own copy of the engine's rules. Here both take the same random walks.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { Simulation } from "../machine-cli/src/console/assets/simulation.js";
import { built } from "./support/cargo.js";
import { startConsole } from "./support/programs.js";

/**
 * @typedef {object} Step
 * @property {string} trigger
 * @property {Record<string, string>} lots How each guard and action turns out.
 * @property {{ state: string, status: string, effects: string[], ran: string[] }} outcome
 * @property {string[]} events What can happen next, with `timers`.
 * @property {string[]} timers
 */

const worded = (/** @type {string} */ trigger) => (trigger === "timeout" ? "the state's timeout" : trigger);

test("the simulator runs the actions that the engine runs, and ends where it ends", async (context) => {
  const { url, stop } = await startConsole("browser-tests/gallery/src/booking.rs");
  context.after(stop);
  /** @type {import("../machine-cli/src/console/assets/types.js").Graph} */
  const graph = await (await fetch(`${url}api/graph?machine=Booking&version=1`)).json();
  /** @type {Step[][]} */
  const walks = JSON.parse(execFileSync(built("debug/gallery-walks"), { encoding: "utf8", maxBuffer: Infinity }));
  const undos = graph.definition.actions.map(({ undo }) => undo);
  const rowsTaken = new Set();

  for (const [seed, walk] of walks.entries()) {
    /** @type {number[]} */
    const answers = [];
    let simulation = new Simulation(graph, answers);
    const answer = (/** @type {string} */ option) => {
      const index = simulation.question?.options.indexOf(option) ?? -1;
      assert.notEqual(index, -1, `seed ${seed}: ${option} is not offered`);
      answers.push(index);
      simulation = new Simulation(graph, answers);
    };
    for (const { trigger, lots, outcome, events, timers } of walk) {
      const [earlier, asked] = [trigger ? simulation.ran.length : 0, new Set()];
      if (trigger) answer(worded(trigger));
      while (simulation.question && simulation.question.about !== "trigger") {
        asked.add(simulation.question.subject);
        answer(lots[simulation.question.subject] ?? "");
      }
      const { state, status, effects, question } = simulation;
      const ran = simulation.ran.slice(earlier);
      // The simulator does not let an undo fail unless a row names it.
      if (ran.some((action) => undos.includes(action) && !asked.has(action) && lots[action] !== "Succeeds")) break;

      const where = `seed ${seed}, answers ${answers.join(".")}`;
      assert.deepEqual({ state, status, effects: effects.map(({ action }) => action), ran }, outcome, where);
      if (question) assert.deepEqual(new Set(question.options), new Set([...events, ...timers.map(worded)]), where);
      simulation.taken.forEach(([row]) => rowsTaken.add(row));
    }
  }
  const missed = graph.definition.rows.filter((row, index) => !rowsTaken.has(index) && row.source !== "Paying");
  assert.deepEqual(missed, [], "every row is taken, but those of the state that never rests");
});
