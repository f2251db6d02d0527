// Takes docs/images/console.png. Usage: node browser-tests/readme-picture.js, after scripts/browser-tests.

import { join } from "node:path";

import { launch, withPage } from "./support/browser.js";
import { ROOT, built } from "./support/cargo.js";
import { newDatabase, start, startConsole } from "./support/programs.js";

const database = newDatabase();
(await start(built("debug/gallery-store"), [database, "Order"], /ready/)).stop();
const [browser, server] = await Promise.all([launch(), startConsole("--db", database)]);
await withPage(browser, async (page) => {
  await page.goto(server.url);
  await page.locator(".tiles").waitFor();
  await page.screenshot({ path: join(ROOT, "docs/images/console.png") });
}, { viewport: { width: 1060, height: 760 }, deviceScaleFactor: 2 });
server.stop();
await browser.close();
