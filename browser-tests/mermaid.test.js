// Each `MERMAID` goes through Mermaid's own parser and renderer, and the tests look at what comes out.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, describe, test } from "node:test";

import { launch, withPage } from "./support/browser.js";
import { built } from "./support/cargo.js";
import { PACKAGES, load, readBack } from "./support/mermaid.js";

/** @type {Record<string, string>} */
const SOURCES = JSON.parse(execFileSync(built("debug/gallery-mermaid"), { encoding: "utf8" }));
const browser = await launch();
after(() => browser.close());

for (const name of PACKAGES) {
  describe(name, () => {
    /** @type {Map<string, Awaited<ReturnType<typeof readBack>>>} */
    const drawn = new Map();
    // One page draws them all, since Mermaid is slow to load.
    before(() =>
      withPage(browser, async (page) => {
        await load(page, name);
        for (const [machine, source] of Object.entries(SOURCES)) drawn.set(machine, await readBack(page, name, source));
      }),
    );
    const read = (/** @type {string} */ machine) => drawn.get(machine) ?? assert.fail(`${machine} was not drawn`);

    test("the order's automatic steps and failure edges have their signs", () => {
      assert.deepEqual(read("Order").edges, [
        "* → Init",
        "BalanceChecked → Compensating ✗ DeductBalance failed",
        "BalanceChecked → Paid » DeductBalance / deduct_balance",
        "Cancelled → *",
        "Compensating → Cancelled » RestoreStock / restore_stock",
        "Completed → *",
        "Init → StockChecked CheckStock / reserve_stock",
        "Init → StockInsufficient ✗ CheckStock failed",
        "Paid → Shipped » Ship / create_shipment",
        "Shipped → Completed Confirm / record_delivery",
        "StockChecked → BalanceChecked » CheckBalance [ctx.balance >= ctx.total]",
        "StockChecked → Compensating ✗ CheckBalance rejected",
        "StockInsufficient → *",
      ]);
    });

    test("keywords are ordinary states, and a state's loops are all drawn", () => {
      const { states, edges } = read("Keywords");
      assert.deepEqual(states, ["Class", "Default", "Note", "Scale", "State", "click", "root_start", "style", "已支付"]);
      assert.deepEqual(edges, [
        "* → State",
        "Class → Scale Next",
        "Default → Class Next",
        "Note → Default Next",
        "Note → Note Ping Pong Peek",
        "Scale → style Next",
        "State → Note Next",
        "click → root_start Next",
        "root_start → 已支付 付款",
        "style → click Next",
        "已支付 → *",
      ]);
    });

    test("punctuation in labels and guards stays text", () => {
      const [a, b, c, d, e] = [
        "<script>alert(1) </script>",
        'say "hi" & `go`; #1 %% *now*',
        "direction LR",
        "x [[fork]] <<choice>> {y}",
        "1. _a_ $$b$$ \\n fa:fa-car",
      ];
      const { states, edges } = read("Punctuation");
      assert.deepEqual(states, [a, b, c, d, e, "F"].sort());
      const expected = [
        `* → ${a}`,
        `${a} → ${b} Paths [ctx.text.len() < usize::MAX]`,
        `${b} → ${c} Statements [ctx.text.as_bytes() == [0; 2]]`,
        `${c} → ${d} Generics [Vec::<u8>::new() == ctx.text.as_bytes()]`,
        `${d} → ${e} Direction [ctx.text == "direction LR"]`,
        `${e} → F Markup [ctx.text == "<b>style:#f00;</b> --> [a](b)"]`,
        "F → *",
      ];
      // Mermaid may wrap a line inside a word, which reads back as a space.
      const unspaced = (/** @type {string} */ edge) => edge.replaceAll(" ", "");
      assert.deepEqual(edges.map(unspaced), expected.sort().map(unspaced));
    });

    test("parents hold their children, and a parent's row leaves the parent", () => {
      const { states, edges } = read("Subscription");
      const nested = ["Active in Live", "Billing in Live", "Dunning in Live", "Past due in Dunning", "Reminding in Dunning"];
      assert.deepEqual(states.filter((state) => state.includes(" in ")), nested);
      assert.deepEqual(edges.filter((edge) => /Cancel|CardUpdated|✗◷|30d/.test(edge)), [
        "Active → Billing ◷ after(30d)",
        "Billing → Review ✗◷ charge timed out",
        "Dunning → Billing CardUpdated",
        "Live → Ended Cancel / revoke_access",
      ]);
    });

    test("a wildcard over many states is one edge", () => {
      const { states, edges } = read("Claim");
      assert.equal(states.length, 31);
      assert.deepEqual(edges.filter((edge) => edge.endsWith("Withdraw")), ["any state except Paid, Recovering, Litigating → Withdrawn Withdraw"]);
    });

    test("every row of the protocols is there", () => {
      const rows = (/** @type {{ edges: string[] }} */ { edges }) =>
        edges.filter((edge) => !edge.includes("*")).flatMap((edge) => edge.replace(/ \[.*/, "").split(" ").slice(3));
      const [tcp, http2] = [read("Tcp"), read("Http2Stream")];
      assert.deepEqual([tcp.states.length, rows(tcp).length], [11, 21]);
      assert.deepEqual([http2.states.length, rows(http2).length], [7, 20]);
    });
  });
}
