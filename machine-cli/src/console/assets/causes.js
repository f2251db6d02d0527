// Parked instances grouped by what stopped them, and the retry of a whole group.

import { Refusal, get, post } from "./api.js";
import { button, el, painter, part } from "./dom.js";
import { number, prose } from "./format.js";
import { showGraph, usualVersion } from "./graph.js";
import { report } from "./outcome.js";
import { link } from "./place.js";

/** @import { Causes, Group, Page } from "./types.js" */

const MOST_NAMED = 5;

/** @type {Page} */
export function causesPage({ about, machine, place, signal, reload }) {
  const home = { machine: machine.name, version: place.version };
  const card = (/** @type {Group} */ group) => {
    const { state, cause, example, members } = group;
    const named = members.slice(0, MOST_NAMED).map(({ id }) => link({ machine: machine.name, id }, "", el("code", "", el("bdi", "", id))));
    const retry = button(`Retry ${number(members.length)}`, () => confirm(machine.name, group, reload), { disabled: !about.writable });
    return el(
      "li",
      "banner parked group",
      el("b", "", prose(cause), ` in ${state}`),
      example !== cause && el("p", "small", "For example: ", prose(example)),
      el("div", "chips", named, members.length > MOST_NAMED && el("span", "small", `and ${number(members.length - MOST_NAMED)} more`)),
      el("fieldset", "", retry),
    );
  };
  const paint = painter(part("panel"), (/** @type {Causes} */ { groups, more }) => [
    el("header", "", link(home, "back", `← ${machine.name}`), el("h1", "", "Parked, by cause")),
    more && el("p", "small", prose("These are the first by id, and the rest follow as these go on. `machine retry --parked` takes all at once.")),
    groups.length > 0 ? el("ul", "stack", groups.map(card)) : el("p", "empty", "No instance is parked."),
  ]);
  return async () => {
    /** @type {[import("./graph.js").GraphView, Causes]} */
    const [view, causes] = await Promise.all([
      showGraph(machine, Number(place.version ?? usualVersion(machine)), "path", signal),
      get("causes", home, signal),
    ]);
    view.showPath({ states: causes.groups.map(({ state }) => state), edges: [], active: [], parked: false });
    paint(causes);
  };
}

/**
 * @param {string} machine
 * @param {Group} group
 * @param {() => void} reload
 */
function confirm(machine, group, reload) {
  const onsubmit = () => void retryAll(machine, group).then(reload);
  const effect = `An engine tries again what failed, for each of these. Their cause: ${group.cause}, in ${group.state}.`;
  const buttons = el("div", "buttons", button("Cancel", () => dialog.close()), el("button", "button primary", "Retry"));
  const title = el("h1", "", `Retry ${number(group.members.length)} parked`);
  const form = el("form", { className: "stack", method: "dialog", onsubmit }, title, el("p", "subtitle", prose(effect)), buttons);
  const dialog = el("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * One that has changed since it was shown does not hold up the rest, but a store that fails does.
 * @param {string} machine
 * @param {Group} group
 */
async function retryAll(machine, { members }) {
  let [retried, changed] = [0, 0];
  const tally = () => `${number(retried)} of ${number(members.length)} retried${changed ? `, and ${number(changed)} had changed meanwhile` : ""}`;
  for (const { id, step } of members) {
    report(machine, `${tally()}. Keep this page open.`, "warn");
    try {
      await post("operate", { machine, id, only_at_step: step, command: "retry" });
      retried += 1;
    } catch (error) {
      const hasChanged = error instanceof Refusal && [404, 409].includes(error.status);
      if (!hasChanged) return report(machine, `${tally()}, and then it stopped: ${error instanceof Refusal ? error.message : "no answer came"}.`, "bad");
      changed += 1;
    }
  }
  report(machine, `${tally()}. Those that fail again come back to this list.`, "operator");
}
