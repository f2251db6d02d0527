// What an operator can do to an instance. Each asks first.

import { Refusal, post, report } from "./api.js";
import { button, el, fill, select } from "./dom.js";
import { isParked, prose } from "./format.js";

/** @import { Definition, Instance } from "./types.js" */

/**
 * @typedef {object} Subject
 * @property {{ machine: string, id: string }} query
 * @property {Instance} instance
 * @property {Definition} definition
 * @property {boolean} writable
 * @property {() => Promise<void>} refresh
 */

/** @param {Subject} subject */
export function operatorButtons(subject) {
  const { instance, writable } = subject;
  if (instance.status === "finished") return null;
  const parked = isParked(instance.status);
  const disabled = !writable;
  const retry = () => ask(subject, "Retry", "An engine tries again what failed, with its retries afresh.");
  const skip = () => ask(subject, "Skip", "The instance goes on without what failed. Do that work by hand if it is needed.");
  return el(
    "div",
    "",
    el(
      "div",
      "buttons",
      (parked || instance.activity?.retry_at != null) && button("Retry", retry, { disabled, className: "button primary" }),
      parked && button("Skip", skip, { disabled }),
      button("Move…", () => move(subject), { disabled }),
      subject.definition.events.length > 0 && button("Send event…", () => send(subject), { disabled }),
    ),
    disabled && el("p", "small", prose("To use these, start the console with `--allow-writes`.")),
  );
}

/** @param {Subject} subject */
function move(subject) {
  const { states } = subject.definition;
  const parents = new Set(states.map((state) => state.parent));
  const leaves = states.filter(({ name }) => !parents.has(name));
  const choice = select("State", leaves.map(({ name }) => [name, name]), subject.instance.state);
  const effect = "No exit or entry action runs. The new state's timers and triggerless rows do.";
  ask(subject, "Move", effect, [el("label", "", "To", choice)], () => ({ state: choice.value }));
}

/** @param {Subject} subject */
function send(subject) {
  const { events, rows } = subject.definition;
  const fitting = rows.flatMap(({ source, trigger }) =>
    source === subject.instance.state && typeof trigger === "object" && "event" in trigger ? [trigger.event] : [],
  );
  const label = (/** @type {string} */ name) => (fitting.includes(name) ? name : `${name} (no row in this state)`);
  const choice = select("Event", events.map(({ name }) => [name, label(name)]), fitting[0]);
  const payload = el("textarea", { rows: 3, spellcheck: false, ariaLabel: "Payload" });
  const payloadField = el("label", "");
  const showPayload = () => {
    const shape = events[choice.selectedIndex]?.payload;
    payloadField.hidden = !shape;
    fill(payloadField, el("span", "", "Payload, as JSON for ", el("code", "", shape)), payload);
  };
  choice.onchange = showPayload;
  showPayload();
  // One key for the dialog, so that pressing again after a lost answer sends nothing twice.
  const key = `console-${crypto.randomUUID()}`;
  const values = () => ({ event: choice.value, payload: payloadField.hidden ? null : payload.value, key });
  const effect = "The event waits in the instance's inbox until an engine applies it.";
  ask(subject, "Send", effect, [el("label", "", "Event", choice), payloadField], values);
}

/**
 * @param {Subject} subject
 * @param {"Retry" | "Skip" | "Move" | "Send"} command
 * @param {string} effect
 * @param {HTMLElement[]} fields
 * @param {() => object} values
 */
function ask({ query, refresh }, command, effect, fields = [], values = () => ({})) {
  const refusal = el("p", { className: "banner parked", role: "alert", hidden: true });
  const confirm = el("button", "button primary", command);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await post("operate", { ...query, command: command.toLowerCase(), ...values() });
      dialog.close();
      refresh().catch(report);
    } catch (error) {
      fill(refusal, prose(error instanceof Refusal ? error.message : "No answer came, so this may or may not be done."));
      refusal.hidden = confirm.disabled = false;
    }
  };
  const title = el("h1", "", command === "Send" ? "Send to" : command, el("bdi", "", query.id));
  const buttons = el("div", "buttons", button("Cancel", () => dialog.close()), confirm);
  const form = el("form", { className: "stack", onsubmit }, title, el("p", "subtitle", effect), fields, refusal, buttons);
  const dialog = el("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
