// Chromium, from `CHROMIUM` or else the PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  // Without a graphics card, its emulation costs more than the pages do. No name but the console's leads anywhere.
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

/**
 * Runs `use` on a new page, and fails if the page throws, breaks its policy, opens a dialog or calls another host.
 * @template Result
 * @param {Browser} browser
 * @param {(page: Page) => Promise<Result>} use
 * @param {BrowserContextOptions} [options]
 */
export async function withPage(browser, use, options) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(60_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on("console", (message) => {
    // The tests provoke refusals, and look at what the page makes of them.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource")) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (/^https?:\/\/(?!127\.0\.0\.1[:/])/.test(request.url())) faults.push(`request: ${request.url()}`);
  });
  try {
    const result = await use(page);
    assert.deepEqual(faults, []);
    return result;
  } finally {
    await page.close();
  }
}
