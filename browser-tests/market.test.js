// The console on regions, children, indexes and feeds. Under `scripts/with-servers`, it runs on those too.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { promisify } from "node:util";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { counts, inState, operate, texts } from "./support/console.js";
import { newDatabase, start, startConsole } from "./support/programs.js";

/** @import { Page } from "playwright-core" */

const OUTAGE_MS = 180_000;

const browser = await launch();
after(() => browser.close());

for (const store of ["sqlite", "postgres", "mysql", "mongodb"]) {
  const database = (store === "sqlite" ? newDatabase() : process.env[`MACHINE_TEST_${store.toUpperCase()}_URL`]) ?? "";
  test(`on ${store}`, { skip: !database && "needs scripts/with-servers" }, async (context) => {
    const engine = await start(built("debug/gallery-store"), [database, "Sale"], /ready/);
    const server = await startConsole("--db", database, "--allow-writes");
    context.after(() => [engine, server].forEach(({ stop }) => stop()));
    /** @type {(name: string, place: Record<string, string>, use: (page: Page) => Promise<void>) => Promise<void>} */
    const onPage = (name, place, use) =>
      context.test(name, () =>
        withPage(browser, async (page) => {
          await page.goto(`${server.url}#${new URLSearchParams({ machine: "Sale", ...place })}`);
          await use(page);
        }),
      );
    const part = (/** @type {Page} */ page, /** @type {string} */ name) => page.getByRole("region", { name, exact: true });

    await onPage("the overview counts the states in regions, and shows what waits", {}, async (page) => {
      const { Charged, InReview, Sending } = await counts(page);
      assert.deepEqual([Charged, InReview, Sending], ["2", "2", "1"]);
      assert.deepEqual(await texts(page.locator(".tile")), ["3 Running", "0 Parked", "0 Finished"]);
      assert.match(String(await texts(part(page, "Feeds"))), /search \d+ waiting/);
      assert.match(String(await texts(part(page, "Mail that waits for a value"))), /Cancel for payment pay <later>/);
      await page.getByRole("button", { name: "InReview" }).click();
      await page.locator(".tabs").waitFor();
      assert.deepEqual(await texts(page.locator(".instance .id")), ["first", "second"]);
    });

    await onPage("an index is searched by its form, and by the search box", {}, async (page) => {
      await part(page, "Find by an index").getByLabel("Value").fill("kim");
      await page.keyboard.press("Enter");
      await page.getByRole("heading", { name: "customer: kim" }).waitFor();
      assert.deepEqual(await texts(page.locator(".instance .id")), ["first", "second"]);
      await page.getByRole("search").getByRole("searchbox").fill("pay <sent>");
      await page.keyboard.press("Enter");
      assert.deepEqual(await texts(part(page, "With that payment in Sale").locator(".id")), ["sent"]);
    });

    await onPage("a move says which regions start again, and an impossible id is not found", { id: "second" }, async (page) => {
      await page.getByRole("button", { name: "Move" }).click();
      await page.locator("dialog select").selectOption("Cleared");
      await page.getByText("The region Money starts from its first state").waitFor();
      await page.goto(`${server.url}#machine=Sale&id=${"x".repeat(300)}`);
      await page.getByRole("heading", { name: "Not found" }).waitFor();
    });

    await onPage("each region's state is ringed, and each has its own transitions", { id: "first" }, async (page) => {
      await inState(page, "Checking: Charged and InReview");
      assert.deepEqual((await page.locator(".state.current > title").allTextContents()).sort(), ["Charged", "InReview"]);
      const story = await texts(page.locator(".timeline > li"));
      assert.equal(story.length, 3);
      assert.match(String(story[1]), /Charging → Charged.*charge completed/);
      assert.match(String(story[2]), /Scoring → InReview.*score completed/);
      await operate(page, "Send event", () => page.locator("dialog select").selectOption("Approve"));
      await part(page, "Waiting mail").getByText("Approve").waitFor();
    });

    await onPage("children are a tree with counts, and lead back", { id: "sent" }, async (page) => {
      const children = part(page, "Children");
      assert.deepEqual(await texts(children.locator("summary")), ["12 Crate 1 Delivered 11 Packing"]);
      await children.getByText("12 Crate").click();
      await children.getByRole("link", { name: "All 12" }).waitFor();
      await children.getByRole("link", { name: "1 Delivered" }).click();
      await page.getByRole("heading", { name: "Crate children in Delivered" }).waitFor();
      await page.getByRole("link", { name: "sent/02" }).click();
      await inState(page, "Delivered");
      await page.getByText("A child of Sale").getByRole("link").click();
      await inState(page, "Sending");
    });

    // What becomes of SQLite's file is among the tests of trouble.
    if (store === "sqlite") return;
    await onPage("the page says that the server has crashed, and recovers by itself", { id: "sent" }, async (page) => {
      const control = (/** @type {string} */ action) => promisify(execFile)(String(process.env.MACHINE_TEST_SERVERS), [action, store]);
      await inState(page, "Sending");
      await control("kill");
      try {
        await page.locator("#trouble").waitFor({ timeout: OUTAGE_MS });
      } finally {
        await control("start");
      }
      await page.locator("#trouble").waitFor({ state: "hidden", timeout: OUTAGE_MS });
      await page.getByText("12 Crate").waitFor();
    });
  });
}
