// Walks a graph by the engine's rules, and asks wherever the user's code would decide.

import { lineage } from "./states.js";

/** @import { Call, Failure, Graph, Outcome, Row, Rules } from "./types.js" */

/** @typedef {{ about: "trigger" | "guard" | "action", subject: string, options: string[] }} Question */
/** @typedef {{ title: string, way: string, tone: string, notes: [text: string, tone: string][] }} Chapter */
/** @template Result @typedef {Generator<Question, Result, string>} Asking */

const STEP_LIMIT = 1000;
const STATE_TIMEOUT = "the state's timeout";

/** @param {Row} row */
function triggerOf({ trigger }) {
  return trigger === "arrival" ? "" : "event" in trigger ? trigger.event : trigger.timer.text;
}

/** @param {Call[]} calls */
function names(calls = []) {
  return calls.map(({ action }) => action);
}

export class Simulation {
  /**
   * Replays `answers`, each an index into the options of a question, and stops at the first question left open.
   * @param {Graph} graph
   * @param {number[]} answers
   */
  constructor(graph, answers) {
    this.rules = /** @type {Rules} */ (graph.rules);
    this.definition = graph.definition;
    this.state = graph.definition.initial;
    /** @type {"running" | "finished" | "parked"} */
    this.status = "running";
    /** @type {{ action: string, undo: string }[]} What is in effect, oldest first. */
    this.effects = [];
    /** @type {[row: number, outcome: Outcome][]} */
    this.taken = [];
    this.visited = [this.state];
    /** @type {string[]} Each action and undo that was started. */
    this.ran = [];
    /** @type {Chapter[]} */
    this.story = [];
    /** @type {Set<string>} The timers that have fired since their state was entered, as `state trigger`. */
    this.spent = new Set();

    const life = this.live();
    let next = life.next();
    for (const answer of answers) {
      const option = next.value?.options[answer];
      if (option === undefined) break;
      next = life.next(option);
    }
    this.question = next.value;
  }

  /** @returns {Asking<undefined>} */
  *live() {
    this.story.push({ title: "Created", way: `in ${this.state}`, tone: "good", notes: [] });
    if ((yield* this.perform(names(this.definition.start))).outcome !== "taken") {
      this.effects.toReversed().forEach((effect) => this.undo(effect));
      return this.park("An entry action failed.");
    }
    yield* this.chain(this.arrive(), true);
    while (this.status === "running") {
      const trigger = yield { about: "trigger", subject: this.state, options: this.triggers() };
      if (trigger === STATE_TIMEOUT) this.park("It waited past the state's timeout.");
      else yield* this.chain(trigger, false);
    }
  }

  /** The events and timers that can still happen in this state. */
  triggers() {
    const canTimeOut = lineage(this.definition, this.state).some((state) => state.timeout_ms !== undefined);
    const rows = this.definition.rows.filter((row) => row.source === this.state && !this.spent.has(timerOf(row)));
    return [...new Set(rows.map(triggerOf)), canTimeOut ? STATE_TIMEOUT : ""].filter(Boolean);
  }

  /**
   * Fires a trigger, and then the automatic steps that follow it.
   * @param {string | undefined} trigger
   * @param {boolean} isAutomatic
   * @returns {Asking<void>}
   */
  *chain(trigger, isAutomatic) {
    for (let steps = 0; trigger !== undefined && this.status === "running"; steps += 1) {
      if (steps === STEP_LIMIT) return this.park(`It took ${STEP_LIMIT} automatic steps without resting.`);
      trigger = yield* this.fire(trigger, isAutomatic || steps > 0);
    }
  }

  /**
   * @param {string} trigger
   * @param {boolean} isAutomatic
   * @returns {Asking<string | undefined>} The trigger that fires next.
   */
  *fire(trigger, isAutomatic) {
    const group = this.definition.rows.filter((row) => row.source === this.state && triggerOf(row) === trigger);
    const timer = group[0] && timerOf(group[0]);
    if (timer) this.spent.add(timer);
    this.story.push({ title: trigger || "Automatic step", way: `in ${this.state}`, tone: "open", notes: [] });

    const row = yield* this.choose(group);
    if (!row) {
      const rejecting = group.find((each) => each.on_reject);
      if (rejecting?.on_reject) return yield* this.divert(rejecting, "rejected", rejecting.on_reject, 0);
      return this.stay(isAutomatic || this.triggers().length === 0);
    }
    const before = new Set(this.effects);
    const { outcome, completed } = yield* this.perform(names(row.calls));
    if (outcome === "taken") return this.take(row, outcome, row, this.route(row, outcome, 0).within);
    // A definition repeats the error edge for a timeout that has none of its own.
    if (outcome === "timed_out" && row.on_timeout && JSON.stringify(row.on_timeout) !== JSON.stringify(row.on_error)) {
      return yield* this.divert(row, outcome, row.on_timeout, completed);
    }
    if (row.on_error) return yield* this.divert(row, "failed", row.on_error, completed);
    if (this.rules.durable && this.isUndo(row.calls?.[completed]?.action)) return this.stay(true);
    this.effects.filter((effect) => !before.has(effect)).reverse().forEach((effect) => this.undo(effect));
    return this.stay(isAutomatic || Boolean(timer));
  }

  /**
   * The first row whose guard holds. An expression is asked about once, however many rows have it.
   * @param {Row[]} group
   * @returns {Asking<Row | undefined>}
   */
  *choose(group) {
    /** @type {Map<string, boolean>} */
    const known = new Map();
    rows: for (const row of group) {
      for (const subject of row.guard ?? []) {
        if (!known.has(subject)) {
          const holds = (yield { about: "guard", subject, options: ["Holds", "Does not hold"] }) === "Holds";
          this.note(`\`${subject}\` ${holds ? "holds" : "does not hold"}`, holds ? "good" : "bad");
          known.set(subject, holds);
        }
        if (!known.get(subject)) continue rows;
      }
      return row;
    }
    return undefined;
  }

  /**
   * Runs a list of actions up to the first that fails.
   * @param {string[]} actions
   * @returns {Asking<{ outcome: Outcome, completed: number }>}
   */
  *perform(actions) {
    for (const [completed, action] of actions.entries()) {
      const outcome = yield* this.run(action);
      if (outcome !== "taken") return { outcome, completed };
    }
    return { outcome: "taken", completed: actions.length };
  }

  /** @param {string | undefined} action */
  isUndo(action) {
    return this.definition.actions.some(({ undo }) => undo !== undefined && undo === action);
  }

  /**
   * @param {string} action
   * @returns {Asking<Outcome>}
   */
  *run(action) {
    if (action === "settle" || action === "rollback") {
      if (action === "rollback") this.effects.toReversed().forEach((effect) => this.undo(effect));
      this.effects = [];
      this.note(`\`${action}\` leaves nothing in effect`, "good");
      return "taken";
    }
    const { undo, timeout_ms } = this.definition.actions.find(({ name }) => name === action) ?? {};
    const undone = this.effects.findLast((effect) => effect.undo === action);
    if (this.isUndo(action) && !undone && this.rules.durable) {
      this.note(`\`${action}\` has nothing to undo`, "undo");
      return "taken";
    }
    const options = ["Succeeds", "Fails", ...(timeout_ms ? ["Times out"] : [])];
    const answer = this.rules.actions_can_fail ? yield { about: "action", subject: action, options } : "Succeeds";
    if (answer === "Succeeds" && undone) {
      this.undo(undone);
      return "taken";
    }
    this.ran.push(action);
    if (answer === "Succeeds") {
      this.note(`\`${action}\` completed`, "good");
      if (undo) this.effects.push({ action, undo });
      return "taken";
    }
    this.note(`\`${action}\` ${answer === "Fails" ? "failed" : "timed out"}`, "bad");
    if (answer === "Times out" && undo) {
      this.ran.push(undo);
      this.note(`\`${undo}\` ran, in case it had taken effect`, "undo");
    }
    return answer === "Fails" ? "failed" : "timed_out";
  }

  /** @param {{ action: string, undo: string }} effect */
  undo(effect) {
    this.effects = this.effects.filter((each) => each !== effect);
    this.ran.push(effect.undo);
    this.note(`\`${effect.undo}\` undid \`${effect.action}\``, "undo");
  }

  /**
   * @param {Row} row
   * @param {Outcome} outcome
   * @param {Failure} failure
   * @param {number} completed How many of the row's calls have.
   * @returns {Asking<string | undefined>}
   */
  *divert(row, outcome, failure, completed) {
    const { within, actions } = this.route(row, outcome, completed);
    if ((yield* this.perform(actions)).outcome === "taken") return this.take(row, outcome, failure, within);
    return this.stay(true);
  }

  /**
   * @param {Row} row
   * @param {Outcome} outcome
   * @param {number} completed
   */
  route(row, outcome, completed) {
    const routes = this.rules.rows[this.definition.rows.indexOf(row)]?.[outcome];
    return routes?.findLast((route) => route.completed <= completed) ?? { within: null, actions: [] };
  }

  /**
   * @param {Row} row
   * @param {Outcome} outcome
   * @param {Row | Failure} edge
   * @param {string | null} within The innermost parent that is not left.
   */
  take(row, outcome, { target, auto_event }, within) {
    this.conclude(target ? `${this.state} → ${target}` : `stays in ${this.state}`, outcome === "taken" ? "good" : "bad");
    this.taken.push([this.definition.rows.indexOf(row), outcome]);
    if (target === null) return auto_event;
    const kept = lineage(this.definition, within).map(({ name }) => name);
    this.spent = new Set([...this.spent].filter((timer) => kept.includes(timer.split(" ")[0] ?? "")));
    this.state = target;
    this.visited.push(target);
    const arrival = this.arrive();
    return auto_event ?? arrival;
  }

  /** The empty trigger, if the state has triggerless rows. */
  arrive() {
    if (this.definition.states.some(({ name, terminal }) => terminal && name === this.state)) {
      this.status = "finished";
      this.effects = [];
    }
    return this.definition.rows.some((row) => row.source === this.state && row.trigger === "arrival") ? "" : undefined;
  }

  /**
   * Ends a step that led nowhere.
   * @param {boolean} hasNobodyToTell
   * @returns {undefined}
   */
  stay(hasNobodyToTell) {
    this.conclude(`stays in ${this.state}`, "bad");
    if (hasNobodyToTell && this.rules.durable) this.park("The step failed, and has nowhere to go.");
  }

  /**
   * @param {string} why
   * @returns {undefined}
   */
  park(why) {
    this.status = "parked";
    const title = this.rules.durable ? "Parked" : "Stopped";
    this.story.push({ title, way: `in ${this.state}`, tone: "bad", notes: [[why, "bad"]] });
  }

  /**
   * @param {string} text
   * @param {string} tone
   */
  note(text, tone) {
    this.story.at(-1)?.notes.push([text, tone]);
  }

  /**
   * @param {string} way
   * @param {string} tone
   */
  conclude(way, tone) {
    Object.assign(this.story.at(-1) ?? {}, { way, tone });
  }
}

/**
 * A row's timer as `state trigger`; empty if it has none.
 * @param {Row} row
 */
function timerOf({ trigger }) {
  return typeof trigger === "object" && "timer" in trigger ? `${trigger.timer.state} ${trigger.timer.text}` : "";
}
