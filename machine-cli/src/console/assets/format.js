// Numbers, times, statuses and JSON as people read them.

import { el } from "./dom.js";

/** @type {["day" | "hour" | "minute" | "second", number][]} */
const UNITS = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000], ["second", 1000]];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const STATUSES = { running: "Running", finished: "Finished", failed: "Failed", timed_out: "Timed out" };

/** @param {string} status */
export function isParked(status) {
  return status === "failed" || status === "timed_out";
}

/** @param {import("./types.js").Status} status */
export function statusPill(status) {
  return el("span", `pill ${isParked(status) ? "parked" : status}`, STATUSES[status]);
}

/**
 * @param {string} state
 * @param {string[]} active The states that its regions are in.
 */
export function whereabouts(state, active) {
  return ["In ", el("b", "", state), ...active.flatMap((each, index) => [index === 0 ? ": " : " and ", el("b", "", each)])];
}

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * A count in at most seven characters.
 * @param {number} count
 */
export function shortNumber(count) {
  return count < 1_000_000 ? number(count) : compact.format(count);
}

/**
 * A length of time in at most seven characters, such as `3.5 d`.
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const [unit, length] = UNITS.find(([, length]) => milliseconds >= length) ?? ["millisecond", 1];
  const count = milliseconds / length;
  const names = { day: "d", hour: "h", minute: "min", second: "s", millisecond: "ms" };
  return `${Number(count.toFixed(count < 10 ? 1 : 0))} ${names[unit]}`;
}

/** @param {number} time */
function fromNow(time) {
  const distance = time - Date.now();
  const unit = UNITS.find(([, length]) => Math.abs(distance) >= length);
  return unit ? relative.format(Math.trunc(distance / unit[1]), unit[0]) : "now";
}

/**
 * A time as its distance from now.
 * @param {number} time
 */
export function moment(time) {
  const dateTime = new Date(time).toISOString();
  return el("time", { className: "moment", dateTime, title: dateTime }, fromNow(time));
}

export function refreshMoments() {
  for (const time of document.querySelectorAll("time")) {
    if (time.className === "moment") time.textContent = fromNow(Date.parse(time.dateTime));
  }
}

/**
 * A time of day, with its date unless that is the date of `previous`.
 * @param {number} time
 * @param {number} previous
 */
export function clock(time, previous) {
  const date = new Date(time);
  const sameDay = date.toDateString() === new Date(previous).toDateString();
  const year = date.getFullYear() === new Date(previous).getFullYear() ? undefined : "numeric";
  const day = sameDay ? "" : `${date.toLocaleDateString("en", { year, month: "short", day: "numeric" })}, `;
  const dateTime = date.toISOString();
  return el("time", { dateTime, title: dateTime }, day + date.toLocaleTimeString("en", { hourCycle: "h23" }));
}

const MOST_LINES = 2000;

/**
 * Breaks JSON into indented lines. It works on the text, since parsing would round large numbers.
 * @param {string} json
 */
function jsonLines(json) {
  const lines = [""];
  let depth = 0;
  const startLine = () => lines.push("  ".repeat(Math.max(depth, 0)));
  for (const [token] of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s{}[\],:"]+/g)) {
    if (lines.length > MOST_LINES) return [...lines.slice(0, MOST_LINES), "… (`machine show` prints it all)"];
    if (token === "}" || token === "]") {
      depth -= 1;
      startLine();
    }
    lines[lines.length - 1] += token === ":" ? ": " : token;
    if (token === "{" || token === "[") depth += 1;
    if (token === "{" || token === "[" || token === ",") startLine();
  }
  return lines;
}

/**
 * JSON as a block, in which the lines that `before` lacks are marked.
 * @param {string} json
 * @param {string} [before]
 */
export function jsonBlock(json, before = json) {
  const bare = (/** @type {string} */ line) => line.replace(/,$/, "");
  const old = new Set(jsonLines(before).map(bare));
  const draw = (/** @type {string} */ line) => {
    const key = /^\s*"[^"\\]*(?:\\.[^"\\]*)*": /.exec(line)?.[0] ?? "";
    return el(old.has(bare(line)) ? "div" : "mark", "", el("span", "key", key), line.slice(key.length));
  };
  return el("div", { className: "json", tabIndex: 0 }, jsonLines(json).map(draw));
}

/**
 * A message, with what stands between backticks as code.
 * @param {string} message
 */
export function prose(message) {
  const parts = message.split(/`([^`]+)`/);
  return parts.map((text, index) => (index % 2 ? el("code", "", text) : text));
}
