// Prints what each of the console's pages costs on a million instances. Needs Linux and sqlite3.
// Usage: node browser-tests/console-cost.js PATH/TO/machine, after scripts/browser-tests has built the gallery.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { newDatabase, start } from "./support/programs.js";

const INSTANCES = 1_000_000;
const VISITS = 5;

const database = newDatabase();
(await start(built("debug/gallery-store"), [database, "Claim"], /ready/)).stop();
// Copies of the gallery's claims, which are spread over its thirty states. A copy has no journal.
const columns = "incarnation, revision, version, state, entering, status, takes_mail, created_at, updated_at, body, context";
execFileSync("sqlite3", [
  database,
  `WITH RECURSIVE copies(copy) AS (SELECT 1 UNION ALL SELECT copy + 1 FROM copies WHERE copy < ${INSTANCES})
   INSERT INTO machine_instances (machine, id, ${columns})
   SELECT machine, printf('copy-%05d-%s', copy, id), ${columns} FROM copies CROSS JOIN machine_instances
   WHERE machine = 'Claim' LIMIT ${INSTANCES} - (SELECT count(*) FROM machine_instances WHERE machine = 'Claim')`,
]);

const server = await start(process.argv[2] ?? "machine", ["console", "--port", "0", "--db", database], /http:\S+/);
const browser = await launch();

/** User and system time, in milliseconds. */
function spent() {
  const threads = readdirSync(`/proc/${server.pid}/task`);
  return threads.reduce((sum, id) => sum + parseInt(readFileSync(`/proc/${server.pid}/task/${id}/schedstat`, "utf8")) / 1e6, 0);
}

for (const [name, place, sign] of /** @type {const} */ ([
  ["The graph with its counts", "", ".tiles"],
  ["A state's list", "&state=Reported", ".instance"],
  ["The last page of parked instances", "&status=parked&after=copy-06660", ".instance"],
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
  console.log(`${name}: shown in ${shown} ms; slowest request ${answered} ms; the server's processor time ${processor} ms`);
}
server.stop();
await browser.close();
