// The console when requests fail or are slow, and what it says of each write.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { after, test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { inState, operate, texts } from "./support/console.js";
import { newDatabase, start, startConsole } from "./support/programs.js";

/** @import { Page } from "playwright-core" */

const database = newDatabase();
const engine = await start(built("debug/gallery-store"), [database, "Parcel"], /ready/);
const [browser, server] = await Promise.all([launch(), startConsole("--db", database, "--allow-writes")]);
after(async () => {
  [engine, server].forEach(({ stop }) => stop());
  await browser.close();
});

/**
 * @param {string} name
 * @param {string} id
 * @param {(page: Page) => Promise<void>} use
 */
function onInstance(name, id, use) {
  test(name, () =>
    withPage(browser, async (page) => {
      await page.goto(`${server.url}#machine=Parcel&id=${id}`);
      await page.locator(".timeline").waitFor();
      await use(page);
    }),
  );
}

/**
 * Holds back the requests of one kind until the result is called.
 * @param {Page} page
 * @param {RegExp} address
 */
async function holdBack(page, address) {
  let release = () => {};
  const released = new Promise((resolve) => (release = () => resolve(undefined)));
  await page.route(address, (route) => released.then(() => route.continue()));
  return release;
}

const outcome = (/** @type {Page} */ page, /** @type {string | RegExp} */ text) => page.getByRole("status").getByText(text).waitFor();

onInstance("a picture that did not come is asked for again", "jammed", async (page) => {
  await page.route(/api\/picture/, (route) => route.abort());
  await page.reload();
  await page.getByRole("alert").getByText("does not answer").waitFor();
  await page.unrouteAll();
  await page.locator(".state.current", { hasText: "Labelling" }).waitFor();
  await page.locator("#trouble").waitFor({ state: "hidden" });
});

onInstance("the last instance cannot be acted on while the next is on its way", "jammed", async (page) => {
  const release = await holdBack(page, /id=to-send/);
  await page.goto(`${server.url}#machine=Parcel&id=to-send`);
  await page.locator("#panel[inert]").getByText("Retry").waitFor();
  release();
  await inState(page, "InTransit");
  await page.locator("#panel:not([inert])").waitFor();
});

onInstance("a move starts with no state chosen, and says what it abandons", "to-skip", async (page) => {
  await operate(page, "Move");
  assert.equal(await page.getByLabel("State", { exact: true }).inputValue(), "");
  assert.match((await texts(page.locator("dialog .banner:visible"))).join(), /^This abandons the step/);
  assert.deepEqual(await page.getByRole("status").allInnerTexts(), [""]);
});

onInstance("a slow move says that closing its dialog does not stop it, and then how it ended", "to-move", async (page) => {
  const release = await holdBack(page, /api\/operate/);
  await operate(page, "Move", () => page.getByLabel("State", { exact: true }).selectOption("Lost"));
  await page.getByText("closing does not call it back").waitFor();
  await page.getByRole("button", { name: "Close" }).click();
  await outcome(page, "the move to Lost has been asked for, and may still happen");
  release();
  await outcome(page, "Moved, Labelling → Lost");
});

onInstance("an event that is dropped says so in view, however long the history", "much-scanned", async (page) => {
  await operate(page, "Send event", () => page.getByLabel("Event", { exact: true }).selectOption("Dispatch"));
  await outcome(page, "Dispatch was dropped, in InTransit (the state has no row for the event)");
  const box = await page.getByRole("status").boundingBox();
  assert.ok(box && box.y >= 0 && box.y + box.height < 900);
  await page.getByRole("button", { name: "Dismiss" }).click();
  assert.deepEqual(await page.getByRole("status").allInnerTexts(), [""]);
});

onInstance("an event that is deferred says so", "packed-00", async (page) => {
  await operate(page, "Send event", async () => {
    await page.getByLabel("Event", { exact: true }).selectOption("Deliver");
    await page.getByRole("textbox", { name: "Payload" }).fill('{"signed_by": "Kim"}');
  });
  await outcome(page, "Deliver is deferred");
});

onInstance("parked instances are grouped by cause, and a group is retried but for one that has changed", "to-skip", async (page) => {
  await page.getByRole("link", { name: "← Parcel" }).click();
  await page.getByText("By cause").click();
  assert.deepEqual(await texts(page.locator(".group > b")), ["print_label failed in Labelling"]);
  await operate(page, "Retry 4", () => page.request.post(`${server.url}api/operate`, { data: { machine: "Parcel", id: "to-skip", command: "retry" } }));
  await outcome(page, "3 of 4 retried, and 1 had changed meanwhile");
  await page.getByText("No instance is parked.").waitFor();
});

onInstance("while the database is away the page says so and takes no orders, and then it recovers", "packed-02", async (page) => {
  engine.stop();
  renameSync(database, `${database}.away`);
  await page.getByRole("alert").getByText(/replaced or removed.*stale/).waitFor();
  assert.ok(await page.getByRole("button", { name: "Move" }).isDisabled());

  await page.getByRole("searchbox").fill("packed-03");
  await page.keyboard.press("Enter");
  await page.getByText("This page has not been loaded yet.").waitFor();
  assert.equal(await page.getByRole("button", { name: "Move" }).count(), 0);

  renameSync(`${database}.away`, database);
  await page.locator("h1", { hasText: "packed-03" }).waitFor();
  await page.locator("#trouble").waitFor({ state: "hidden" });
  await operate(page, "Send event");
  await outcome(page, "Dispatch is in the inbox, and waits for an engine.");
});
