// The console on a SQLite file, beside a running engine. The tests that change instances come last.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { counts, inState, operate, path, texts } from "./support/console.js";
import { newDatabase, start, startConsole } from "./support/programs.js";

/** @import { Page } from "playwright-core" */

const HOSTILE = "<script>alert(1)</script>\"'&#/../?";

const database = newDatabase();
const engine = await start(built("debug/gallery-store"), [database, "Claim", "Parcel"], /ready/);
const [browser, reader, writer] = await Promise.all([
  launch(),
  startConsole("--db", database),
  startConsole("--db", database, "--allow-writes"),
]);
after(async () => {
  [engine, reader, writer].forEach(({ stop }) => stop());
  await browser.close();
});

/**
 * @param {string} name
 * @param {{ url: string }} server
 * @param {Record<string, string>} place
 * @param {(page: Page) => Promise<void>} use
 */
function onPage(name, server, place, use) {
  test(name, () =>
    withPage(browser, async (page) => {
      await page.goto(`${server.url}#${new URLSearchParams({ machine: "Parcel", ...place })}`);
      await use(page);
    }),
  );
}

onPage("the graph has counts, parked marks and traffic", reader, {}, async (page) => {
  assert.deepEqual(await counts(page), { Packing: "62", Labelling: "5, 5 parked", InTransit: "2" });
  assert.deepEqual(await texts(page.locator(".tile")), ["64 Running", "5 Parked", "0 Finished"]);
  const traffic = async (/** @type {string} */ label) => {
    const flow = page.locator(".edge", { hasText: label }).locator(".flow");
    const width = await flow.evaluate((line) => parseFloat(getComputedStyle(line).strokeWidth));
    return { width, count: await page.locator(".caption", { hasText: label }).locator(".count").textContent() };
  };
  const [scan, dispatch, deliver] = [await traffic("Scan"), await traffic("Dispatch"), await traffic("Deliver")];
  assert.deepEqual([scan.count, dispatch.count, deliver.count], ["120", "7", "0"]);
  assert.ok(scan.width > dispatch.width && dispatch.width > deliver.width);
});

onPage("instances that no engine takes up are named", reader, {}, async (page) => {
  // A real one takes half a minute to count as overdue.
  const answer = page.waitForResponse(/api\/overdue/);
  assert.deepEqual(await (await answer).json(), []);
  const json = [{ id: "old", state: "Packing", version: 1, since: Date.now() - 7_300_000, unreadable: "it has format 9" }];
  await page.route(/api\/overdue/, (route) => route.fulfill({ json }));
  const lines = await texts(page.getByLabel("No engine has taken these up").locator("li"));
  assert.deepEqual(lines, ["old Overdue Packing, version 1 2 hr. ago it has format 9"]);
});

onPage("one version shows its own graph and instances", reader, {}, async (page) => {
  await page.locator(".caption", { hasText: "Vanish" }).waitFor();
  await page.getByLabel("Version").selectOption("1");
  await page.getByText("1 instance", { exact: true }).waitFor();
  assert.deepEqual(await counts(page), { Packing: "1" });
  assert.equal(await page.locator(".caption", { hasText: "Vanish" }).count(), 0);
});

onPage("a click on a state lists its instances, a page at a time", reader, {}, async (page) => {
  await page.getByRole("button", { name: "Packing" }).click();
  await page.locator(".tabs").waitFor();
  const first = await texts(page.locator(".instance .id"));
  await page.getByText("Next page").click();
  await page.getByText("First page").waitFor();
  const scrolled = () => page.locator("#panel:not([inert])").evaluate((panel) => panel.scrollTop);
  assert.equal(await scrolled(), 0);
  const second = await texts(page.locator(".instance .id"));
  assert.deepEqual([first.length, new Set([...first, ...second]).size], [50, 62]);
  assert.equal(await page.getByText("Next page").count(), 0);
  await page.goBack();
  await page.getByText("Next page").waitFor();
  assert.ok((await scrolled()) > 1000, "the list is where it was left");
});

onPage("a search finds a parked instance, with its path, cause and attempts", reader, {}, async (page) => {
  await page.getByRole("searchbox").fill("jammed");
  await page.keyboard.press("Enter");
  assert.deepEqual(await path(page), { states: ["Labelling", "Packing"], edges: ["Dispatch / weigh"] });
  assert.deepEqual(await texts(page.locator(".banner")), ["Parked print_label failed: the printer jammed on jammed"]);
  assert.deepEqual(await texts(page.locator(".timeline li li summary")), [
    "weigh completed",
    "print_label failed, and will be tried again attempt 1",
    "print_label failed attempt 2",
    "print_label may have taken effect, and has no undo",
  ]);
  assert.deepEqual(await texts(page.getByLabel("In effect").locator("code")), ["weigh"]);
  assert.ok(await page.getByRole("button", { name: "Retry" }).isDisabled());
  assert.equal(await page.locator("input:focus").inputValue(), "jammed");
});

onPage("an unknown id says so", reader, { id: "nobody" }, async (page) => {
  assert.deepEqual(await texts(page.locator(".empty")), ["Parcel has no instance “nobody”."]);
  assert.equal(await page.locator(".instance").count(), 0);
});

onPage("a pasted id with spaces around it leads to the instance", reader, { id: " jammed\u00a0" }, async (page) => {
  assert.deepEqual(await texts(page.locator(".instance .id")), ["jammed"]);
  await page.locator(".instance").click();
  await inState(page, "Labelling");
});

onPage("the start of an id finds instances, of other machines too", reader, { id: "claim-15" }, async (page) => {
  assert.deepEqual(await texts(page.getByLabel("Similar ids in Claim").locator(".id")), ["claim-150"]);
});

onPage("an id of another machine leads to that instance", reader, { id: "claim-007" }, async (page) => {
  await page.locator(".timeline").waitFor();
  assert.equal(new URL(page.url()).hash, "#machine=Claim&id=claim-007");
});

onPage("an id in another case, accent form or spacing is suggested", reader, { id: "PACKED-59" }, async (page) => {
  assert.deepEqual(await texts(page.locator(".instance .id")), ["packed-59"]);
  await page.goto(`${reader.url}#${new URLSearchParams({ machine: "Parcel", id: "Packed-e\u0301 b" })}`);
  await page.locator(".instance .id", { hasText: /B$/ }).waitFor();
  assert.deepEqual(await page.locator(".instance .id").allInnerTexts(), ["packed-\u00c9  B"]);
});

onPage("what the first event changed is marked, though one call created the instance and fired it", reader, { id: "to-send" }, async (page) => {
  const chapter = page.locator("details", { hasText: "Dispatch" });
  await chapter.locator("summary").click();
  assert.deepEqual(await texts(chapter.locator("mark")), ['"grams": 1250,']);
});

onPage("a trimmed journal says that its start is gone", reader, { id: "packed-01" }, async (page) => {
  await page.getByText("The steps before these have been trimmed.").waitFor();
  assert.deepEqual(await texts(page.locator(".timeline b")), ["Moved"]);
});

onPage("a list says why each instance is parked", reader, { status: "parked", after: "to-move" }, async (page) => {
  assert.deepEqual(await texts(page.locator(".instance .why")), [
    "print_label failed: the printer jammed on to-retry",
    "print_label failed: the printer jammed on to-skip",
  ]);
});

onPage("a step opens to its context, with every digit and with its change marked", reader, { id: "to-send" }, async (page) => {
  const step = page.locator("details", { hasText: "weigh completed" });
  await step.locator("summary").click();
  assert.deepEqual(await texts(step.locator("mark")), ['"grams": 1250,']);
  const creation = page.locator("details", { hasText: "Created" });
  await creation.locator("summary").click();
  assert.deepEqual(await texts(creation.locator(".json")), ['{ "note": "", "serial": 18446744073709551615, "grams": null, "signed_by": null }']);
  assert.deepEqual(await texts(page.getByLabel("Timers").locator("li")), ["after(30d) of InTransit · due in 29 days"]);
});

onPage("deferred mail is shown waiting", reader, { id: "early-mail" }, async (page) => {
  await page.getByLabel("Waiting mail").getByText(/Deliver\s*deferred/).waitFor();
  assert.deepEqual(await texts(page.getByLabel("Waiting mail").locator(".payload")), ['{"Deliver":{"signed_by":"Kim"}}']);
});

onPage("a long journal comes a part at a time", reader, { id: "much-scanned" }, async (page) => {
  assert.equal((await texts(page.locator(".timeline > li"))).length, 100);
  await page.getByText("Show earlier steps").dblclick();
  await page.locator(".timeline").getByText("Created").waitFor();
  assert.equal(await page.locator(".timeline > li", { hasText: "Scan" }).count(), 120);
  assert.deepEqual((await path(page)).states, ["InTransit", "Labelling", "Packing"]);
});

onPage("markup in an id, label, error, actor or context stays text", writer, { status: "parked" }, async (page) => {
  await page.getByText(HOSTILE, { exact: true }).click();
  await page.locator(".timeline").waitFor();
  for (const selector of ["h1", ".banner", ".timeline .cause", ".timeline bdi"]) {
    assert.ok((await texts(page.locator(selector)))[0]?.includes(HOSTILE), selector);
  }
  assert.ok((await texts(page.locator(".json")))[0]?.includes(JSON.stringify(HOSTILE)));
  assert.ok((await page.locator(".state .name").allTextContents()).includes("<img src=x onerror=alert(1)>"));
  await page.getByRole("button", { name: "Skip" }).click();
  assert.equal(await page.locator(":is(main, dialog) :is(script, img)").count(), 0);
});

test("the page's policy refuses markup made from a string", async () => {
  const page = await browser.newPage();
  await page.goto(reader.url);
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>x</b>")), /TrustedHTML/);
  await page.close();
});

onPage("thirty states start at a size that can be read, and are all in view when compact", reader, { machine: "Claim" }, async (page) => {
  const look = (/** @type {number} */ least = 1) =>
    page.locator(".frame").evaluate((frame, least) => {
      const scale = frame.querySelector("svg")?.getScreenCTM()?.a ?? 0;
      return { isReadable: scale > least - 0.001, fits: frame.scrollHeight <= frame.clientHeight + 1 };
    }, least);
  const labelled = await counts(page);
  assert.deepEqual(await look(), { isReadable: true, fits: false });
  await page.getByRole("button", { name: "Fit" }).click();
  assert.equal((await look()).fits, true);

  await page.getByRole("button", { name: "Compact" }).click();
  await page.locator(".state.occupied tspan.count").first().waitFor();
  assert.deepEqual(await look(0.7), { isReadable: true, fits: true });
  assert.deepEqual(await counts(page), labelled);
});

onPage("no page is wider than a phone, and no button hides its graph", writer, {}, async (page) => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const [place, sign] of /** @type {const} */ ([
    [{ machine: "Claim" }, ".tiles"],
    [{ machine: "Parcel", status: "parked" }, ".tabs"],
    [{ machine: "Parcel", id: HOSTILE }, ".timeline"],
  ])) {
    await page.goto(`${writer.url}#${new URLSearchParams(place)}`);
    await page.locator(`#panel:not([inert]) ${sign}`).waitFor();
    const overflow = await page.locator("html, #panel").evaluateAll((parts) => parts.map((part) => part.scrollWidth - part.clientWidth));
    assert.deepEqual(overflow, [0, 0], sign);
    const [frame, buttons] = [await page.locator(".frame").boundingBox(), await page.locator(".zoom").boundingBox()];
    assert.ok(frame && buttons && frame.height > 250 && frame.y + frame.height <= buttons.y + 1, sign);
    assert.ok(await page.locator(".legend").isVisible());
  }
});

onPage("a retry is journalled, and the engine goes on", writer, { id: "to-retry" }, async (page) => {
  await operate(page, "Retry");
  await inState(page, "InTransit");
  assert.match((await texts(page.locator(".timeline > .operator")))[0] ?? "", /^Retried in Labelling .* by console$/);
  await page.getByText("print_label completed").waitFor();
});

onPage("a skip goes on without the action", writer, { id: "to-skip" }, async (page) => {
  await operate(page, "Skip");
  await inState(page, "InTransit");
  assert.equal(await page.getByText("print_label completed").count(), 0);
});

onPage("a move shows up in another page's counts by itself", reader, {}, async (overview) => {
  assert.equal((await counts(overview)).Lost, undefined);
  await withPage(browser, async (page) => {
    await page.goto(`${writer.url}#machine=Parcel&id=to-move`);
    await operate(page, "Move", async () => {
      await page.getByLabel("State", { exact: true }).selectOption("Lost");
      await page.getByText("Lost is terminal").waitFor();
    });
    await inState(page, "Lost");
  });
  await overview.locator(".frame .state.occupied", { hasText: "Lost" }).waitFor();
});

onPage("an answer to a dialog that has been overtaken changes nothing", writer, { id: "jammed" }, async (slow) => {
  await operate(slow, "Move", async () => {
    await slow.getByLabel("State", { exact: true }).selectOption("Lost");
    await withPage(browser, async (quick) => {
      await quick.goto(slow.url());
      await operate(quick, "Retry");
      await inState(quick, "InTransit");
    });
  });
  assert.deepEqual(await texts(slow.locator("dialog [role=alert]")), ["nothing was changed: the instance has moved on meanwhile"]);
  await slow.getByRole("button", { name: "Cancel" }).click();
  await slow.reload();
  await inState(slow, "InTransit");
});

onPage("an event is sent with its payload, once that is JSON", writer, { id: "to-send" }, async (page) => {
  const payload = page.getByRole("textbox", { name: "Payload" });
  await operate(page, "Send event", async () => {
    await page.getByLabel("Event", { exact: true }).selectOption("Deliver");
    await payload.fill("{signed_by: Kim}");
  });
  assert.match((await texts(page.locator("dialog [role=alert]")))[0] ?? "", /^the payload is not JSON/);
  await payload.fill('{"signed_by": "Kim"}');
  await page.locator("dialog .primary").click();
  await inState(page, "Delivered");
  assert.match((await texts(page.locator(".json")))[0] ?? "", /"signed_by": "Kim"/);
});

onPage("the page says when the console has stopped", reader, {}, async (page) => {
  await counts(page);
  reader.stop();
  await page.getByRole("alert").getByText("does not answer").waitFor();
});
