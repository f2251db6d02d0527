// An id that the machine does not have, and the instances that may have been meant.

import { Refusal, get } from "./api.js";
import { section } from "./dom.js";
import { instanceList } from "./overview.js";

/** @import { About, Instance, Listing, Summary } from "./types.js" */

const MOST_SHOWN = 10;

/**
 * In each machine, the instance with this id but for the spaces around it, and those whose ids start with it.
 * @param {About} about
 * @param {string} typed
 * @param {AbortSignal} signal
 */
export async function candidates({ machines }, typed, signal) {
  const id = typed.trim();
  const among = async (/** @type {string} */ machine) => {
    /** @type {[Instance | undefined, Listing]} */
    const [same, { instances }] = await Promise.all([
      get("instance", { machine, id }, signal).catch((error) => {
        if (!(error instanceof Refusal) || error.status !== 404) throw error;
      }),
      get("instances", { machine, after: id, limit: MOST_SHOWN }, signal),
    ]);
    /** @type {Summary[]} */
    const found = [...(same ? [same] : []), ...instances.filter((instance) => instance.id.startsWith(id))];
    return { machine, found: found.slice(0, MOST_SHOWN) };
  };
  return id ? Promise.all(machines.map(({ name }) => among(name))) : [];
}

/** @param {Awaited<ReturnType<typeof candidates>>} machines */
export function suggestions(machines) {
  return machines.map(({ machine, found }) => found.length > 0 && section(`Similar ids in ${machine}`, instanceList({ machine }, found)));
}
