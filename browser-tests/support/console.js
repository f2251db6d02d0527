// Reads the console's page as a person would.

/** @import { Locator, Page } from "playwright-core" */

/**
 * The text of each match, on one line, once there is any.
 * @param {Locator} locator
 */
export async function texts(locator) {
  await locator.first().waitFor();
  return (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
}

/**
 * The count on each state that has instances.
 * @param {Page} page
 */
export async function counts(page) {
  await page.locator(".tiles, .tabs").waitFor();
  const pairs = await page.locator(".frame .state.occupied").evaluateAll((nodes) =>
    nodes.map((node) => [node.ariaLabel, [...node.querySelectorAll(".count, .mark")].map((part) => part.textContent).join(", ")]),
  );
  return Object.fromEntries(pairs);
}

/**
 * The states and the edges' labels that are drawn as an instance's path, sorted.
 * @param {Page} page
 */
export async function path(page) {
  await page.locator(".timeline").waitFor();
  const titles = async (/** @type {string} */ selector) => (await page.locator(`${selector} > title`).allTextContents()).sort();
  return { states: await titles(".state.on-path"), edges: await titles(".edge.on-path:not(.is-start)") };
}

/**
 * Waits until the page says that the instance is in this state.
 * @param {Page} page
 * @param {string} state
 */
export function inState(page, state) {
  return page.locator("#panel .subtitle").getByText(`In ${state}`, { exact: true }).waitFor();
}

/**
 * Presses an operator's button, and confirms.
 * @param {Page} page
 * @param {string} name
 * @param {() => Promise<unknown>} [fillIn]
 */
export async function operate(page, name, fillIn) {
  await page.getByRole("button", { name }).click();
  await fillIn?.();
  await page.locator("dialog .primary").click();
}
