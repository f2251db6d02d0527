// Who the console answers, and what it says when it is started wrongly.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import http from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";

import { ROOT, built } from "./support/cargo.js";
import { newDatabase, start, startConsole } from "./support/programs.js";

const SOURCE = "browser-tests/gallery/src/order.rs";
const RETRY = { machine: "Parcel", id: "jammed", command: "retry" };

const database = newDatabase();
(await start(built("debug/gallery-store"), [database, "Parcel"], /ready/)).stop();
const [reader, writer] = [await startConsole("--db", database), await startConsole("--db", database, "--allow-writes")];
after(() => [reader, writer].forEach(({ stop }) => stop()));

/**
 * The status and the body of an answer. `fetch` would not let a test choose the Host header.
 * @param {{ url: string }} server
 * @param {string} address
 * @param {{ headers?: Record<string, string>, body?: object }} [options]
 */
async function ask(server, address, { headers, body } = {}) {
  const options = { method: body ? "POST" : "GET", headers: { "content-type": "application/json", ...headers } };
  const [response] = await once(http.request(new URL(address, server.url), options).end(JSON.stringify(body)), "response");
  return `${response.statusCode} ${await text(response)}`;
}

async function assertStillParked() {
  assert.match(await ask(reader, "api/instance?machine=Parcel&id=jammed"), /^200 .*"status":"failed"/);
}

test("each console is on loopback, with a token of its own", async () => {
  assert.match(reader.url, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  const [own, other] = [new URL(reader.url).pathname, new URL(writer.url).pathname];
  assert.match(await ask(reader, `${own}api/about`), /^200/);
  for (const address of ["/", "/api/about", "/main.js", `${other}api/about`, `${own.slice(0, -2)}/api/about`]) {
    assert.match(await ask(reader, address), /^403 this address lacks the console's token/, address);
  }
});

test("a request must name a loopback host, on any port", async () => {
  for (const host of ["localhost:9000", "[::1]:9000"]) {
    assert.match(await ask(reader, "api/about", { headers: { host } }), /^200/, host);
  }
  for (const host of ["site.invalid", "localhost.site.invalid", "127.0.0.1.site.invalid:7411"]) {
    assert.match(await ask(reader, "api/about", { headers: { host } }), /^403 .* only as localhost/, host);
  }
});

test("another site's page changes nothing, even with the token", async () => {
  for (const origin of ["http://site.invalid", "null", new URL(reader.url).origin]) {
    assert.match(await ask(writer, "api/operate", { headers: { origin }, body: RETRY }), /^403 .* only its own page/, origin);
  }
  assert.match(await ask(writer, "api/operate", { headers: { "content-type": "text/plain" }, body: RETRY }), /^415/);
  await assertStillParked();
});

test("without the flag nothing is written", async () => {
  assert.match(await ask(reader, "api/operate", { body: RETRY }), /^403 .*--allow-writes/);
  await assertStillParked();
});

test("a request that does not fit says why, and changes nothing", async () => {
  const operate = (/** @type {object} */ fields) => ask(writer, "api/operate", { body: { ...RETRY, ...fields } });
  const { step } = JSON.parse((await ask(reader, "api/instance?machine=Parcel&id=jammed")).slice("200 ".length));
  assert.match(await operate({ command: "move", step, state: "Nowhere" }), /^409 .*no such state/);
  assert.match(await operate({ command: "send", event: "Teleport" }), /^409 .*no event "Teleport"/);
  assert.match(await operate({ command: "send", event: "Deliver" }), /^409 .*needs a payload/);
  assert.match(await operate({ command: "send", event: "Deliver", payload: '1, "Scan": 2' }), /^400 the payload is not JSON/);
  assert.match(await operate({ id: "x".repeat(300) }), /^400 .*255/);
  assert.match(await ask(reader, "api/graph?machine=Parcel&version=9"), /^404 there is no version 9/);
  assert.match(await ask(reader, "api/context?machine=Parcel&id=jammed&step=999"), /^409 .*no step 999/);
  await assertStillParked();
});

test("a console that cannot start says why", () => {
  const missing = newDatabase();
  for (const [args, message] of /** @type {const} */ ([
    [[], /name a database with --db URL or in MACHINE_DB, or a source file/],
    [[SOURCE, "--db", database], /not both/],
    [[SOURCE, "--allow-writes"], /cannot be used with/],
    [["--db", missing], /cannot open the database/],
    [["browser-tests/gallery/src/lib.rs"], /there is no `state_machine!` table/],
    [[SOURCE, "--port", new URL(reader.url).port], /choose another --port/],
  ])) {
    const options = { cwd: ROOT, env: {}, encoding: /** @type {const} */ ("utf8"), timeout: 60_000 };
    const { status, stderr } = spawnSync(built("debug/machine"), ["console", ...args], options);
    assert.match(stderr, message);
    assert.equal(status, 2);
  }
  assert.ok(!existsSync(missing));
});
