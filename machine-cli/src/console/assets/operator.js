// What an operator can do to an instance. Each asks first.

import { Refusal, post, report } from "./api.js";
import { button, el, fill, select } from "./dom.js";
import { isParked, prose } from "./format.js";
import { leaves, lineage } from "./states.js";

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
  const skip = () => {
    const cause = el("div", "banner parked", el("p", "", prose(instance.cause ?? "")));
    ask(subject, "Skip", "The instance goes on as if this had succeeded. Do the work by hand if it is needed.", [cause]);
  };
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
  const { instance, definition } = subject;
  const states = leaves(definition).toSorted((first, second) => first.name.localeCompare(second.name));
  const choice = select("State", states.map(({ name }) => [name, name]), instance.state);
  const warning = el("p", { className: "banner warn", hidden: true });
  choice.onchange = () => {
    warning.hidden = !states[choice.selectedIndex]?.terminal;
    fill(warning, `${choice.value} is terminal, so the instance can never be moved again.`);
  };
  const kept = instance.effects.length > 0 ? ` These stay in effect: ${instance.effects.map((name) => `\`${name}\``).join(", ")}.` : "";
  const effect = `No exit, entry or undo runs. The new state's timers and triggerless rows do.${kept}`;
  ask(subject, "Move", effect, [el("label", "", "To", choice), warning], () => ({ state: choice.value }));
}

/** @param {Subject} subject */
function send(subject) {
  const { instance, definition } = subject;
  const { events, rows } = definition;
  const fitting = rows.flatMap(({ source, trigger }) =>
    source === instance.state && typeof trigger === "object" && "event" in trigger ? [trigger.event] : [],
  );
  const deferred = lineage(definition, instance.state).flatMap((state) => state.defer ?? []);
  const label = (/** @type {string} */ name) =>
    deferred.includes(name) ? `${name} (deferred in this state)` : fitting.includes(name) ? name : `${name} (no row in this state)`;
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
  const until = isParked(instance.status) ? "you retry, skip or move the instance" : "an engine applies it";
  const effect = `The event waits in the inbox until ${until}.`;
  ask(subject, "Send", effect, [el("label", "", "Event", choice), payloadField], values);
}

/**
 * @param {Subject} subject
 * @param {"Retry" | "Skip" | "Move" | "Send"} command
 * @param {string} effect
 * @param {HTMLElement[]} fields
 * @param {() => object} values
 */
function ask({ query, instance, refresh }, command, effect, fields = [], values = () => ({})) {
  const refusal = el("p", { className: "banner parked", role: "alert", hidden: true });
  const confirm = el("button", "button primary", command);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await post("operate", { ...query, command: command.toLowerCase(), step: instance.step, ...values() });
      dialog.close();
      refresh().catch(report);
    } catch (error) {
      fill(refusal, prose(error instanceof Refusal ? error.message : "No answer came, so this may or may not be done."));
      refusal.hidden = confirm.disabled = false;
    }
  };
  const title = el("h1", "", command === "Send" ? "Send to" : command, el("bdi", "", query.id));
  const buttons = el("div", "buttons", button("Cancel", () => dialog.close()), confirm);
  const form = el("form", { className: "stack", onsubmit }, title, el("p", "subtitle", prose(effect)), fields, refusal, buttons);
  const dialog = el("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
