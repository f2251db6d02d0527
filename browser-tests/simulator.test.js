// The console on a source file.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { inState, path, texts } from "./support/console.js";
import { startConsole } from "./support/programs.js";

/** @import { Page } from "playwright-core" */

const browser = await launch();
after(() => browser.close());

/**
 * @param {Page} page
 * @param {string[]} answers
 */
async function answer(page, answers) {
  for (const name of answers) {
    const choice = await page.locator("#panel").getByRole("link", { name, exact: true }).elementHandle();
    await choice?.click();
    await page.waitForFunction((choice) => !choice?.isConnected, choice);
  }
}

/**
 * Opens a file of the gallery, gives the answers, and goes on with `check`.
 * @param {string} name
 * @param {string} file
 * @param {string[]} answers
 * @param {(page: Page) => Promise<void>} check
 */
function scenario(name, file, answers, check) {
  test(name, async (context) => {
    const { url, stop } = await startConsole(`browser-tests/gallery/src/${file}.rs`);
    context.after(stop);
    await withPage(browser, async (page) => {
      await page.goto(url);
      await answer(page, answers);
      await check(page);
    });
  });
}

const story = (/** @type {Page} */ page) => texts(page.locator(".timeline > li"));
const choices = (/** @type {Page} */ page) => texts(page.locator(".question a"));

scenario("one event walks the automatic chain", "order", ["CheckStock", "Succeeds", "Holds", "Succeeds", "Succeeds"], async (page) => {
  await inState(page, "Shipped");
  assert.deepEqual(await choices(page), ["Confirm"]);
  assert.deepEqual(await texts(page.locator(".chips code")), ["reserve_stock", "deduct_balance"]);
  await page.reload();
  await answer(page, ["Back"]);
  await inState(page, "Paid");
});

scenario("a rejected guard leads to compensation", "order", ["CheckStock", "Succeeds", "Does not hold", "Succeeds"], async (page) => {
  assert.deepEqual((await story(page)).slice(2), [
    "CheckBalance StockChecked → Compensating ctx.balance >= ctx.total does not hold",
    "RestoreStock Compensating → Cancelled restore_stock undid reserve_stock",
  ]);
  assert.deepEqual((await path(page)).edges, ["CheckBalance rejected", "CheckStock / reserve_stock", "RestoreStock / restore_stock"]);
  assert.deepEqual(await texts(page.locator(".banner")), ["It has finished."]);
});

scenario("an automatic step with nowhere to go parks", "order", ["CheckStock", "Succeeds", "Holds", "Succeeds", "Fails"], async (page) => {
  assert.match((await story(page)).at(-1) ?? "", /^Parked in Paid/);
});

scenario("a failed event leaves the instance where it was", "parcel", ["Dispatch", "Fails"], async (page) => {
  assert.equal((await story(page)).at(-1), "Dispatch stays in Packing weigh failed");
  assert.deepEqual(await choices(page), ["Dispatch"]);
});

scenario("timers, timeouts and a parent's rows are offered", "subscription", ["after(14d)", "Holds"], async (page) => {
  assert.deepEqual(await choices(page), ["Succeeds", "Fails", "Times out"]);
  await answer(page, ["Times out"]);
  await inState(page, "Review");
  await answer(page, ["Back", "Fails"]);
  assert.deepEqual((await choices(page)).sort(), ["Cancel", "CardUpdated", "after(3d)"]);
  await answer(page, ["after(3d)", "Does not hold"]);
  await inState(page, "Ended");
});

scenario("a file may hold several plain machines", "protocols", ["PassiveOpen", "RcvSyn", "RcvRst", "Does not hold"], async (page) => {
  await inState(page, "SynReceived");
  await page.getByLabel("Machine").selectOption("Http2Stream");
  await inState(page, "Idle");
});
