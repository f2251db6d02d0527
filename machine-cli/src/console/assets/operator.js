// What an operator can do to an instance. Each asks first.

import { Refusal, post } from "./api.js";
import { button, el, fill, select } from "./dom.js";
import { isParked, prose } from "./format.js";
import { announce } from "./outcome.js";
import { leaves, lineage } from "./states.js";

/** @import { Definition, Instance } from "./types.js" */

/**
 * @typedef {object} Subject
 * @property {{ machine: string, id: string }} query
 * @property {Instance} instance
 * @property {Definition} definition
 * @property {boolean} writable
 * @property {() => void} reload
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
  // One switch, for when what the page shows is stale.
  return el(
    "fieldset",
    "",
    el(
      "div",
      "buttons",
      (parked || instance.activities.some(({ retry_at }) => retry_at !== null)) && button("Retry", retry, { disabled, className: "button primary" }),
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
  /** @type {(state: (typeof states)[number]) => [string, string]} */
  const option = ({ name, label }) => [name, label ? `${name} (${label})` : name];
  const choice = select("State", [["", "Choose a state"], ...states.map(option)], "");
  choice.required = true;
  const warning = el("p", { className: "banner warn", hidden: true });
  choice.onchange = () => {
    const around = lineage(definition, choice.value);
    const restarted = around.flatMap(({ regions = [] }) => regions).filter((region) => !around.some(({ name }) => name === region));
    const lines = restarted.map((region) => `The region ${region} starts from its first state, even if it has run its actions before.`);
    if (around[0]?.terminal) lines.push(`${choice.value} is terminal, so the instance can never be moved again.`);
    warning.hidden = lines.length === 0;
    fill(warning, lines.join(" "));
  };
  const isMidway = isParked(instance.status) || instance.activities.length > 0;
  const abandons = el("p", { className: "banner warn", hidden: !isMidway }, "This abandons the step that has not ended. To finish it, retry or skip.");
  const kept = instance.effects.length > 0 ? ` These stay in effect: ${instance.effects.map((name) => `\`${name}\``).join(", ")}.` : "";
  const effect = `No exit, entry or undo runs. The new state's timers and triggerless rows do.${kept}`;
  ask(subject, "Move", effect, [abandons, el("label", "", "To", choice), warning], () => ({ state: choice.value }));
}

/** @param {Subject} subject */
function send(subject) {
  const { instance, definition } = subject;
  const { events, rows } = definition;
  const active = instance.active.flatMap((leaf) => lineage(definition, leaf));
  const fitting = rows.flatMap(({ source, trigger }) =>
    active.some(({ name }) => name === source) && typeof trigger === "object" && "event" in trigger ? [trigger.event] : [],
  );
  const deferred = active.flatMap((state) => state.defer ?? []);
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
 * @param {() => { state?: string, event?: string }} values
 */
function ask({ query, instance, reload }, command, effect, fields = [], values = () => ({})) {
  const refusal = el("p", { className: "banner parked", role: "alert", hidden: true });
  const underWay = el("p", { className: "banner warn", hidden: true }, "This has been asked for, and closing does not call it back.");
  const [close, confirm] = [button("Cancel", () => dialog.close()), el("button", "button primary", command)];
  const setUnderWay = (/** @type {boolean} */ isUnderWay) => {
    [confirm.disabled, underWay.hidden] = [isUnderWay, !isUnderWay];
    fill(close, isUnderWay ? "Close" : "Cancel");
  };
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const chosen = values();
    const write = announce(query, instance, command, chosen);
    refusal.hidden = true;
    setUnderWay(true);
    try {
      await post("operate", { ...query, command: command.toLowerCase(), step: instance.step, ...chosen });
      write.done();
      dialog.close();
    } catch (error) {
      const why = error instanceof Refusal ? error.message : "No answer came, so this may or may not be done.";
      write.failed(why);
      fill(refusal, prose(why));
      refusal.hidden = false;
      setUnderWay(false);
    }
    reload();
  };
  const title = el("h1", "", command === "Send" ? "Send to " : `${command} `, el("bdi", "", query.id));
  const buttons = el("div", "buttons", close, confirm);
  const form = el("form", { className: "stack", onsubmit }, title, el("p", "subtitle", prose(effect)), fields, underWay, refusal, buttons);
  const dialog = el("dialog", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
