// The console on a source file.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { inState, path, texts } from "./support/console.js";
import { newSource, startConsole } from "./support/programs.js";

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
  assert.deepEqual(await choices(page), ["Succeeds", "Fails", "Times out", "Its answer is lost"]);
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

scenario("a double click gives one answer, and Start over keeps the keyboard", "order", ["CheckStock"], async (page) => {
  const box = await page.getByRole("link", { name: "Succeeds" }).boundingBox();
  await page.mouse.move((box?.x ?? 0) + 20, (box?.y ?? 0) + 10);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await page.locator("#panel:not([inert])").getByText("Does this guard hold?").waitFor();
  }
  assert.match(page.url(), /answers=0\.0$/);
  await answer(page, ["Start over"]);
  await page.locator("a:focus", { hasText: "CheckStock" }).waitFor();
});

scenario("an address that no longer fits says so, and its buttons work", "order", [], async (page) => {
  await page.goto(`${page.url()}#answers=0.7.0`);
  await page.getByText("its last 2 answers are left out").waitFor();
  await answer(page, ["Succeeds"]);
  await inState(page, "StockChecked");
});

scenario("a long timeline shows its newest line", "protocols", [], async (page) => {
  await page.goto(`${page.url()}#answers=${Array(60).fill(0).join(".")}`);
  const box = await page.locator(".timeline > li").nth(60).boundingBox();
  assert.ok(box && box.y + box.height <= 900, `the last line is at ${box?.y}`);
});

test("the page follows the file as it is edited, and opens the path that breaks a rule", async (context) => {
  const table = (/** @type {string} */ rows) => `state_machine! {
    durable machine Sale { initial: Cart, terminal: [Sent] }
    rules { never_twice(charge) }
    transitions { Cart + Pay => Paid { action: charge } Paid + Ship => Sent, ${rows} }
  }`;
  const file = newSource(table(""));
  const { url, stop } = await startConsole(file);
  context.after(stop);
  await withPage(browser, async (page) => {
    await page.goto(url);
    await inState(page, "Cart");
    writeFileSync(file, table("Paid + Edit => Crat"));
    await page.locator(".banner", { hasText: "The file has mistakes" }).getByText("table.rs:4").waitFor();

    writeFileSync(file, table("Paid + Edit => Cart"));
    await page.getByText("Here charge starts while it is in effect.").waitFor();
    assert.deepEqual((await path(page)).edges, ["Edit", "Pay / charge"]);
    await answer(page, ["Start over"]);
    for (const step of ["Pay", "Succeeds", "Edit"]) {
      assert.deepEqual(await texts(page.locator(".question .primary")), [step]);
      await answer(page, [step]);
    }
  });
});
