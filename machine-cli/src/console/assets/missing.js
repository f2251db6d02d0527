// An id that the machine does not have, and the instances that may have been meant.

import { Refusal, encode, get } from "./api.js";
import { el, fill, part, section } from "./dom.js";
import { showGraph, usualVersion } from "./graph.js";
import { instanceList } from "./overview.js";
import { link } from "./place.js";

/** @import { Backlog, Listing, Summary, Visit } from "./types.js" */

const MOST_SHOWN = 10;
/** A store's ids are at most this many bytes long. */
const LONGEST_ID = 255;

/**
 * Makes the function that shows the page. Told that the id is a search, it goes to the one other machine that has it.
 * @param {Visit} visit
 */
export function missingPage({ about, machine, place, signal }) {
  const id = place.id ?? "";
  const page = el("div", "stack");
  return async (/** @type {boolean} */ isSearch) => {
    if (page.isConnected) return;
    const similar = await Promise.all(about.machines.map(async ({ name }) => ({ name, found: await alike(name, id, signal) })));
    const indexed = (await Promise.all(about.machines.map(({ name }) => inIndexes(name, id, signal)))).flat();
    const [owner, ...others] = similar.filter(({ found }) => found.some((instance) => instance.id === id));
    if (isSearch && owner && others.length === 0 && indexed.length === 0) return location.replace(`#${encode({ machine: owner.name, id })}`);

    const view = await showGraph(machine, usualVersion(machine), "path", signal);
    view.showPath({ states: [], edges: [], active: [], parked: false });
    fill(
      page,
      el("header", "", link({ machine: machine.name }, "back", `← ${machine.name}`), el("h1", "", indexed.some((part) => part.localName === "section") ? "Found by an index" : "Not found")),
      el("p", "empty", `${machine.name} has no instance “`, el("bdi", "", id), "”."),
      indexed,
      similar.map(({ name, found }) => found.length > 0 && section(`Similar ids in ${name}`, instanceList({ machine: name }, found))),
    );
    fill(part("panel"), page);
  };
}

/** @param {string} text */
export function couldBeId(text) {
  return text !== "" && new TextEncoder().encode(text).length <= LONGEST_ID && !text.includes("\0");
}

/**
 * A section for each of the machine's indexes in which an instance has this value.
 * @param {string} machine
 * @param {string} value
 * @param {AbortSignal} signal
 */
async function inIndexes(machine, value, signal) {
  if (!couldBeId(value)) return [];
  /** @type {Backlog} */
  const { indexes } = await get("backlog", { machine }, signal);
  const sections = indexes.map(async ({ name: index, incomplete }) => {
    if (incomplete) return [el("p", "banner warn", `The index ${index} of ${machine} was not searched, since it is being filled in.`)];
    /** @type {Listing} */
    const { instances, more } = await get("instances", { machine, index, value, limit: MOST_SHOWN }, signal);
    const rest = more && link({ machine, index, value }, "more", "All of them →");
    return instances.length > 0 ? [section(`With that ${index} in ${machine}`, instanceList({ machine }, instances), rest)] : [];
  });
  return (await Promise.all(sections)).flat();
}

/**
 * Text as a reader sees it: whatever its case, its accents' form and the length of its gaps.
 * @param {string} text
 */
function folded(text) {
  return text.normalize("NFD").toLowerCase().replace(/\s+/g, " ").trimStart();
}

/**
 * The instances whose ids start as `typed` does, once both are folded.
 *
 * A store can only list ids in order. So this follows each spelling of the id, a letter at a time, until the ids that
 * start that way fit on one page.
 * @param {string} machine
 * @param {string} typed
 * @param {AbortSignal} signal
 */
async function alike(machine, typed, signal) {
  const wanted = folded(typed).trimEnd();
  /** @type {(id: string) => Promise<Summary[]>} */
  const exactly = (id) =>
    get("instance", { machine, id }, signal).then(
      (instance) => [instance],
      (error) => (error instanceof Refusal && error.status === 404 ? [] : Promise.reject(error)),
    );
  /** @type {(start: string, letters: string[]) => Promise<Summary[]>} */
  const search = async (start, [letter, ...rest]) => {
    if (new TextEncoder().encode(start).length > LONGEST_ID) return [];
    /** @type {Listing} */
    const { instances, more } = await get("instances", { machine, after: start || undefined }, signal);
    if (letter === undefined) return [...(await exactly(start)), ...instances];
    if (!more || !instances.at(-1)?.id.startsWith(start)) return instances;
    const cases = letter === " " ? [" ", "  "] : [letter, letter.toUpperCase()];
    const spellings = new Set(cases.flatMap((each) => [each.normalize("NFC"), each.normalize("NFD")]));
    return (await Promise.all([...spellings].map((spelling) => search(start + spelling, rest)))).flat();
  };
  if (!wanted || !couldBeId(typed)) return [];
  const found = [...(await exactly(typed)), ...(await search("", wanted.match(/\P{M}\p{M}*/gu) ?? []))];
  const unique = new Map(found.filter(({ id }) => folded(id).startsWith(wanted)).map((instance) => [instance.id, instance]));
  return [...unique.values()].slice(0, MOST_SHOWN);
}
