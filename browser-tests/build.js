// Builds the programs that the tests run, and the gallery's documentation.

import { execFileSync } from "node:child_process";

import { ROOT, built } from "./support/cargo.js";

/**
 * @param {string} program
 * @param {string[]} args
 */
function run(program, args) {
  return execFileSync(program, args, { cwd: ROOT, encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "inherit"] });
}

// With an example among the targets, features are those of `cargo test --workspace`, whose build is reused.
const targets = ["--workspace", "--bins", "--example=loans"];
const messages = run("cargo", ["build", ...targets, "--message-format=json-render-diagnostics"]);
/** @type {{ target?: { name: string }, filenames?: string[] }[]} */
const artifacts = messages.trim().split("\n").map((line) => JSON.parse(line));

/** @param {string} name */
function extern(name) {
  const files = artifacts.flatMap(({ target, filenames = [] }) => (target?.name === name ? filenames : []));
  return `--extern=${name}=${files.find((file) => file.endsWith(".rlib"))}`;
}

// `cargo doc` would check every dependency anew.
run("rustdoc", [
  "browser-tests/gallery/src/lib.rs",
  "--crate-name=machine_gallery",
  "--edition=2024",
  `--out-dir=${built("gallery-doc")}`,
  `-Ldependency=${built("debug/deps")}`,
  ...["machine_runtime", "serde"].map(extern),
]);
