// Questions about the states of a definition.

/** @import { Definition, State } from "./types.js" */

/**
 * A state and its parents, innermost first.
 * @param {Definition} definition
 * @param {string | null | undefined} name
 * @returns {State[]}
 */
export function lineage(definition, name) {
  const state = definition.states.find((each) => each.name === name);
  return state ? [state, ...lineage(definition, state.parent)] : [];
}

/**
 * The states that an instance can be in, among them those with regions.
 * @param {Definition} definition
 */
export function leaves({ states }) {
  const parents = new Set(states.map((state) => state.parent));
  return states.filter(({ name, regions }) => regions !== undefined || !parents.has(name));
}
