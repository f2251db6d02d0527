// The gallery's pages as rustdoc wrote them, opened from the disk.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";

/** @import { Page } from "playwright-core" */

const browser = await launch();
after(() => browser.close());

/**
 * @param {Page} page
 * @param {string} machine As `module/Name`.
 */
async function open(page, machine) {
  await page.goto(String(pathToFileURL(built(`gallery-doc/machine_gallery/${machine.replace("/", "/struct.")}.html`))));
  await page.locator(".machine-diagram").waitFor();
}

/**
 * The lowest contrast, as WCAG reckons it, between a diagram's text and the page.
 * @param {Page} page
 */
function leastContrast(page) {
  return page.evaluate(() => {
    const luminance = (/** @type {string} */ colour) => {
      const channels = (colour.match(/[\d.]+/g) ?? []).map((value) => ((Number(value) / 255 + 0.055) / 1.055) ** 2.4);
      return [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => sum + weight * (channels[index] ?? 0), 0.05);
    };
    const paper = luminance(getComputedStyle(document.body).backgroundColor);
    const inks = [...document.querySelectorAll(".machine-diagram text")].map((text) => luminance(getComputedStyle(text).fill));
    return Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink)));
  });
}

for (const theme of ["light", "dark", "ayu"]) {
  test(`a diagram can be read in the ${theme} theme, whatever the system prefers`, () =>
    withPage(
      browser,
      async (page) => {
        await page.addInitScript(`localStorage["rustdoc-use-system-theme"] = false; localStorage["rustdoc-theme"] = "${theme}"`);
        await open(page, "subscription/Subscription");
        assert.equal(await page.locator("html").getAttribute("data-theme"), theme);
        const contrast = await leastContrast(page);
        assert.ok(contrast >= 4.5 && contrast <= 21, `contrast ${contrast}`);
      },
      { colorScheme: theme === "light" ? "dark" : "light" },
    ));
}

test("each kind of edge differs from the others without its colour", () =>
  withPage(browser, async (page) => {
    await open(page, "subscription/Subscription");
    const look = (/** @type {string} */ kind) =>
      page.locator(`.edge.is-${kind}`).first().evaluate((edge) => {
        const [line, head] = [...edge.querySelectorAll("path")].map((path) => getComputedStyle(path));
        return `${line?.strokeDasharray} ${head?.fill === "none"}`;
      });
    const looks = await Promise.all(["event", "automatic", "timer", "failure", "timeout"].map(look));
    assert.equal(new Set(looks).size, 5, String(looks));
  }));

test("text fits its box in the browser's own font", () =>
  withPage(browser, async (page) => {
    for (const machine of ["order/Order", "claim/Claim", "protocols/Tcp", "awkward/Keywords", "awkward/Punctuation"]) {
      await open(page, machine);
      const overflowing = await page.locator(".machine-diagram :is(.node, .caption) text").evaluateAll((texts) =>
        texts.flatMap((text) => {
          const [inner, outer] = [text.getBoundingClientRect(), text.parentElement?.querySelector("rect")?.getBoundingClientRect()];
          return outer && inner.left >= outer.left && inner.right <= outer.right ? [] : [text.textContent];
        }),
      );
      assert.deepEqual(overflowing, [], machine);
    }
  }));

test("a wide diagram keeps its size on a phone, and scrolls", () =>
  withPage(
    browser,
    async (page) => {
      await open(page, "claim/Claim");
      const look = await page.locator(".machine-figure").evaluate((figure) => ({
        scale: figure.querySelector("svg")?.getScreenCTM()?.a,
        scrolls: figure.scrollWidth > figure.clientWidth,
        widensPage: document.documentElement.scrollWidth > innerWidth,
      }));
      assert.deepEqual(look, { scale: 1, scrolls: true, widensPage: false });
    },
    { viewport: { width: 360, height: 740 } },
  ));

test("two diagrams share a page, since neither has an id or refers to one", () =>
  withPage(browser, async (page) => {
    await open(page, "protocols/Tcp");
    const tcp = await page.locator(".machine-figure").innerHTML();
    assert.doesNotMatch(tcp, /\sid=|url\(|href=/);
    await open(page, "order/Order");
    const order = page.locator(".machine-diagram").first();
    const alone = await order.screenshot();
    await page.locator(".machine-rows").evaluate((rows, html) => rows.insertAdjacentHTML("afterend", html), tcp);
    assert.equal(await page.locator(".machine-diagram").count(), 2);
    assert.ok(alone.equals(await order.screenshot()));
  }));

test("the table has each row as it was written, with its doc comment", () =>
  withPage(browser, async (page) => {
    await open(page, "subscription/Subscription");
    assert.equal(await page.locator(".machine-rows tbody").count(), 12);
    const cells = await page.locator(".machine-rows tbody").last().locator("td").allInnerTexts();
    assert.deepEqual(cells, ["Live", "Cancel", "Ended", "", "revoke_access", "", "Access lasts until the period ends: see revoke_access."]);
  }));

test("markup in labels, guards and doc comments stays text", () =>
  withPage(browser, async (page) => {
    await open(page, "awkward/Punctuation");
    assert.ok((await page.locator(".machine-diagram .name").allTextContents()).includes("<script>alert(1) </script>"));
    const rows = await page.locator(".machine-rows").innerText();
    assert.ok(rows.includes("</table><img src=x onerror=alert(1)> | **not bold** [not a link](x) # Not a heading, but Vec<u8> is code"), rows);
    assert.ok(rows.includes('ctx.text == "<b>style:#f00;</b> --> [a](b)"'), rows);
    assert.equal(await page.locator(":is(.machine-figure, .machine-rows) :is(script, img, a, b, strong)").count(), 0);
  }));
