// What `scripts/browser-tests` has built.

import { execFileSync } from "node:child_process";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { cwd: ROOT, encoding: "utf8" });

/** @param {string} file A path under the target folder. */
export function built(file) {
  return path.join(JSON.parse(metadata).target_directory, file);
}
