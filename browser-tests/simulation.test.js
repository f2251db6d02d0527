// What the simulator's server offers and tells, with no browser.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { newSource, startConsole } from "./support/programs.js";

/** @import { Simulation } from "../machine-cli/src/console/assets/types.js" */

const source = newSource(`
  state_machine! {
    durable machine Plan { context: Data, initial: Active, terminal: [Ended] }
    states { Active { timeout: 9d } }
    actions { mail(to: String) }
    transitions {
      Active + at(ctx.renews_at) => _ { action: [mail("receipt"), mail("warehouse")] }
      Active + after(7d) => Ended,
      Active + after(1d) => _,
    }
  }
  state_machine! {
    durable machine Nest { initial: Outer, terminal: [ByParent, ByChild] }
    states { Outer { initial: First, states { First, Second } } Imported { external: true } }
    transitions {
      Second + after(30min) => ByChild,
      Outer + after(30min) => ByParent,
      First + Go => Second,
      Imported + Go => Second,
    }
  }
  state_machine! {
    machine Link { initial: Down, terminal: [Up], error: String }
    transitions { Down + Open => Dialling, Dialling => Up { action: dial } }
  }
  state_machine! {
    durable machine Sale { context: Data, initial: Cart, terminal: [Sent, Void] }
    actions { charge { undo: refund } }
    rules { never_twice(charge), clean(Void) }
    transitions {
      Cart + Pay => Paid { guard: [ctx.known, ctx.rich], priority: 1, action: charge }
      Cart + Pay => Paid { guard: ctx.known, priority: 2 }
      Paid + Edit => Cart,
      Paid + Ship => Sent,
      Paid + Cancel => Undoing,
      Undoing => Cart { action: rollback, error_state: Void }
    }
  }
  state_machine! {
    durable machine Race { initial: Both, terminal: [Over, Off] }
    children { Parcel { cancel: Stop } }
    states {
      Both { regions {
        Money { initial: Charging, terminal: [Charged], states { Charging, Charged } }
        Goods { initial: Shipping, terminal: [Shipped], states { Shipping, Shipped } }
      } }
    }
    actions { charge { undo: refund } split { spawns: Parcel } }
    rules { needs(ship, charge) }
    transitions {
      Charging => Charged { action: charge }
      Shipping => Shipped { action: ship }
      Both + Cancel => Off { interrupts: true }
      Both + done => Waiting { action: split }
      Waiting + all_ended(Parcel) => Over,
    }
  }`);
const [own, gallery] = await Promise.all([startConsole(source), startConsole("browser-tests/gallery/src")]);
after(() => [own, gallery].forEach(({ stop }) => stop()));

/**
 * @param {Record<string, string>} query
 * @returns {Promise<Simulation>}
 */
async function ask(query, { url } = own) {
  return (await fetch(`${url}api/simulation?${new URLSearchParams({ version: "1", ...query })}`)).json();
}

/**
 * Chooses the options with these labels, in turn.
 * @param {Record<string, string>} query
 * @param {string[]} labels
 */
async function play(query, labels) {
  let simulation = await ask(query);
  for (const label of labels) {
    const answers = [...simulation.answers, simulation.prompt?.options.findIndex((option) => option.label === label)];
    simulation = await ask({ ...query, answers: answers.join(".") });
    assert.deepEqual(simulation.answers, answers, label);
  }
  return simulation;
}

/** @param {Simulation} simulation */
function offered({ prompt }) {
  return prompt?.options.map(({ label, barred }) => (barred ? `${label}, but ${barred}` : label)).sort();
}

test("the earlier of two timers goes first, and a deadline from the context may come at any time", async () => {
  assert.deepEqual(offered(await play({ machine: "Plan" }, [])), [
    "after(1d)",
    "after(7d), but after(1d) comes first",
    "at(ctx.renews_at)",
    "the state's timeout, but after(7d) comes first",
  ]);
  assert.equal((await play({ machine: "Plan" }, ["after(1d)", "after(7d)"])).state, "Ended");
});

test("a deadline from the context fires again, and its calls have their arguments", async () => {
  const again = await play({ machine: "Plan" }, ["at(ctx.renews_at)", "Succeeds", "Succeeds", "at(ctx.renews_at)"]);
  assert.equal(again.prompt?.subject, 'mail("receipt")');
  assert.deepEqual(again.story[1]?.notes.map(([text]) => text), ['`mail("receipt")` completed', '`mail("warehouse")` completed']);
});

test("a parent's timer goes before the same timer of a child that was entered later", async () => {
  assert.deepEqual(offered(await play({ machine: "Nest" }, ["Go"])), [
    "after(30min) of Outer",
    "after(30min) of Second, but after(30min) of Outer comes first",
  ]);
  assert.equal((await play({ machine: "Nest" }, ["Go", "after(30min) of Outer"])).state, "ByParent");
});

test("an instance can be adopted in an external state", async () => {
  assert.deepEqual((await play({ machine: "Nest", adopted: "Imported" }, ["Go"])).visited.at(0), "Imported");
});

test("a plain machine whose automatic step fails can be resumed", async () => {
  assert.equal((await play({ machine: "Link" }, ["Open", "Fails", "resume", "Succeeds"])).state, "Up");
});

test("each broken rule comes with answers that lead to where it breaks", async () => {
  const [twice, dirty] = (await ask({ machine: "Sale" })).broken;
  assert.deepEqual([twice?.rule, twice?.is_whole, dirty?.rule, dirty?.is_whole], ["never_twice(charge)", true, "clean(Void)", true]);
  const end = (/** @type {number[]} */ answers = []) => ask({ machine: "Sale", thorough: "true", answers: answers.join(".") });
  const [charging, voided] = [await end(twice?.answers), await end(dirty?.answers)];
  assert.deepEqual([charging.prompt?.subject, charging.effects], ["charge", ["charge"]]);
  assert.equal(voided.state, "Void");
  assert.deepEqual(voided.story.at(-1)?.notes, [["`refund` failed", "bad"]]);
});

test("regions act in either order, each with a story of its own", async () => {
  const shipped = await play({ machine: "Race" }, ["ship of Shipping ends first", "Succeeds"]);
  assert.deepEqual([shipped.state, shipped.active, shipped.prompt?.subject], ["Both", ["Charging", "Shipped"], "charge"]);
  const told = shipped.story.slice(1).map(({ heading, notes }) => [heading.way, notes.map(([text]) => text)]);
  assert.deepEqual(told, [["in Charging", []], ["Shipping → Shipped", ["`ship` completed"]]]);
  assert.equal((await ask({ machine: "Race" })).broken[0]?.is_whole, true);
});

test("an interrupt can come while an action runs, and a parent waits for its child", async () => {
  const cut = await play({ machine: "Race" }, ["Meanwhile Cancel", "Succeeds", "Succeeds"]);
  assert.deepEqual([cut.state, cut.effects], ["Off", []]);
  const parent = ["Succeeds", "Succeeds", "Spawns a Parcel"];
  assert.deepEqual(offered(await play({ machine: "Race" }, parent)), ["a Parcel ends", "a Parcel parks"]);
  assert.equal((await play({ machine: "Race" }, [...parent, "a Parcel ends"])).state, "Over");
});

test("an address of the first release leads where it did", async () => {
  for (const [machine, answers, state] of /** @type {const} */ ([
    ["Subscription", "0.0.2", "Review"],
    ["Subscription", "0.0.1.2.1", "Ended"],
    ["Subscription", "0.0.0.3.0", "Active"],
  ])) {
    const simulation = await ask({ machine, answers }, gallery);
    assert.deepEqual([simulation.answers.join("."), simulation.state], [answers, state]);
  }
});

test("answers are followed only as far as they fit", async () => {
  for (const answers of ["0.9.0", "0.x", "0.-1", "0..0"]) {
    assert.deepEqual((await ask({ machine: "Link", answers })).answers, [0], answers);
  }
});
