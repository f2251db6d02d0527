// The console on the replayed loan log. `LOANS_LOG` and `LOANS_PROGRAM` are as for `scripts/loans`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { ROOT, built } from "./support/cargo.js";
import { counts, inState, path, texts } from "./support/console.js";
import { newDatabase, startConsole } from "./support/programs.js";

const LOG = process.env.LOANS_LOG ?? join(ROOT, "../shared/data/loan-applications.csv");
const skip = !process.env.LOANS_LOG && !existsSync(LOG) && "there is no loan log; set LOANS_LOG";

test("the console shows what the loan log says", { skip }, async (context) => {
  const database = newDatabase();
  const report = execFileSync(process.env.LOANS_PROGRAM ?? built("debug/examples/loans"), [LOG, database], { encoding: "utf8" });
  assert.match(report, /^funded=2246 declined=7635 cancelled=2807 open=399 refused=0$/m);
  const [browser, server] = await Promise.all([launch(), startConsole("--db", database)]);
  context.after(() => (server.stop(), browser.close()));

  const lines = readFileSync(LOG, "utf8").trim().split(/\r?\n/).slice(1).map((line) => line.split(","));
  const linesOf = (/** @type {string} */ activity) => lines.filter((line) => line[1] === activity);

  await withPage(browser, async (page) => {
    await page.goto(server.url);
    const { Funded, Declined, Cancelled } = await counts(page);
    assert.deepEqual([Funded, Declined, Cancelled], ["2,246", "7,635", "2,807"]);
    assert.deepEqual(await texts(page.locator(".tile")), ["399 Running", "0 Parked", "12,688 Finished"]);

    const captions = await page.locator(".caption").evaluateAll((groups) =>
      groups.map((group) => [".title", ".count"].map((part) => group.querySelector(part)?.textContent ?? "")),
    );
    const events = { Preaccept: "A_PREACCEPTED", Approve: "A_APPROVED", Activate: "A_ACTIVATED", Decline: "A_DECLINED" };
    for (const [event, activity] of Object.entries(events)) {
      const taken = captions.filter(([title]) => title === event).map(([, count = ""]) => Number(count.replace(",", "")));
      assert.equal(taken.reduce((sum, count) => sum + count, 0), linesOf(activity).length, event);
    }

    await page.getByRole("link", { name: "Where the time goes" }).click();
    await page.getByText("from the journals of all 13,087 instances").waitFor({ timeout: 600_000 });
    const left = await texts(page.getByRole("row", { name: "PartlySubmitted" }).getByRole("cell"));
    assert.equal(left[0], "13,087");
    assert.match(String(await page.getByRole("button", { name: "Accepted", exact: true }).locator(".mark").textContent()), /^95%: \d/);
    assert.equal(await page.getByRole("region", { name: "Longest without a change" }).getByRole("link").count() > 0, true);
    await page.goBack();

    await page.getByRole("button", { name: "Funded" }).click();
    await page.locator(".tabs").waitFor();
    const funded = linesOf("A_ACTIVATED").sort();
    assert.deepEqual(await texts(page.locator(".instance .id")), funded.slice(0, 50).map(([id]) => id));

    const [, , , amount] = funded[0] ?? [];
    await page.locator(".instance").first().click();
    await inState(page, "Funded");
    const regions = ["Unapproved", "Approved", "Unregistered", "Registered", "Inactive", "Activated"];
    assert.deepEqual((await path(page)).states, ["Submitted", "PartlySubmitted", "Preaccepted", "Accepted", ...regions, "Funded"].sort());
    const reservation = page.locator("details", { hasText: "reserve_funds completed" });
    await reservation.locator("summary").click();
    assert.deepEqual(await texts(reservation.locator("mark")), [`"reserved": ${amount},`]);
  });
});
