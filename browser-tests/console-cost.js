// Prints what each of the console's pages costs on a million instances, and fails if one takes over a second.
// Usage: node browser-tests/console-cost.js [PATH/TO/machine], after scripts/browser-tests. Needs Linux and sqlite3.
// Under `scripts/with-servers --only postgres` it measures PostgreSQL, and needs psql.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { newDatabase, start } from "./support/programs.js";

const INSTANCES = 1_000_000;
const VISITS = 5;
const LONGEST_MS = 1000;

const postgres = process.env.MACHINE_TEST_POSTGRES_URL;
const database = postgres ?? newDatabase();
const run = (/** @type {string} */ sql) =>
  postgres ? execFileSync("psql", ["-X", "-c", sql, database]) : execFileSync("sqlite3", [database, sql]);

(await start(built("debug/gallery-store"), [database, "Claim"], /ready/)).stop();
// Copies of the gallery's 150 claims, which are spread over its thirty states. A copy has no journal.
const columns = "incarnation, revision, version, state, entering, status, takes_mail, created_at, updated_at, body, context";
run(`WITH RECURSIVE copies(n) AS (SELECT 10000 UNION ALL SELECT n + 1 FROM copies WHERE n < 16666)
     INSERT INTO machine_instances (machine, id, ${columns})
     SELECT machine, 'copy-' || n || '-' || id, ${columns} FROM copies CROSS JOIN machine_instances
     LIMIT ${INSTANCES} - (SELECT count(*) FROM machine_instances)`);
// Autovacuum would soon do this, perhaps while a page is being timed.
if (postgres) run("VACUUM ANALYZE machine_instances");

const server = await start(process.argv[2] ?? built("debug/machine"), ["console", "--port", "0", "--db", database], /http:\S+/);
const browser = await launch();

/** User and system time, in milliseconds. */
function spent() {
  const threads = readdirSync(`/proc/${server.pid}/task`);
  return threads.reduce((sum, id) => sum + parseInt(readFileSync(`/proc/${server.pid}/task/${id}/schedstat`, "utf8")) / 1e6, 0);
}

await withPage(browser, async (page) => {
  await page.goto(server.found);
  assert.equal(await page.locator("#panel .subtitle").innerText(), `${INSTANCES.toLocaleString("en")} instances`);
});

for (const [name, place, sign] of /** @type {const} */ ([
  ["The graph with its counts", "", ".tiles"],
  ["A state's list", "&state=Reported", ".instance"],
  ["The last page of parked instances", "&status=parked&after=copy-16660", ".instance"],
  ["An instance", "&id=claim-007", ".timeline"],
])) {
  /** @type {Record<"shown" | "answered" | "processor", number[]>} */
  const times = { shown: [], answered: [], processor: [] };
  for (let visit = 0; visit < VISITS; visit += 1) {
    const before = spent();
    await withPage(browser, async (page) => {
      await page.goto(`${server.found}#machine=Claim${place}`);
      const shown = await page.waitForFunction((sign) => document.querySelector(sign) && performance.now(), sign);
      times.shown.push(Number(await shown.jsonValue()));
      times.answered.push(await page.evaluate(() => Math.max(...performance.getEntriesByType("resource").map((each) => each.duration))));
    });
    times.processor.push(spent() - before);
  }
  const [shown, answered, processor] = Object.values(times).map((each) => each.sort((a, b) => a - b)[VISITS >> 1]?.toFixed(0));
  console.log(`${name}: shown in ${shown} ms; slowest request ${answered} ms; the console's processor time ${processor} ms`);
  if (Number(shown) > LONGEST_MS) process.exitCode = 1;
}
server.stop();
await browser.close();
