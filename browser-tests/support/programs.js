// The console and the programs that fill its stores, as child processes.

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

import { ROOT, built } from "./cargo.js";

/**
 * Starts a program and waits for the first line of its output that matches.
 * @param {string} program
 * @param {string[]} args
 * @param {RegExp} ready
 */
export async function start(program, args, ready) {
  const child = spawn(program, args, { cwd: ROOT, stdio: ["pipe", "pipe", "inherit"] });
  const stop = () => void child.kill();
  process.once("exit", stop);
  child.once("exit", () => process.off("exit", stop));
  for await (const line of createInterface(child.stdout)) {
    const found = ready.exec(line)?.[0];
    if (found) return { found, stop, pid: child.pid };
  }
  throw new Error(`${program} ended before it was ready`);
}

/** @param {string[]} args */
export async function startConsole(...args) {
  const { found, stop } = await start(built("debug/machine"), ["console", "--port", "0", ...args], /http:\S+/);
  return { url: found, stop };
}

/**
 * The path of a file that is not there yet, and that goes when this process does.
 * @param {string} name
 */
function newFile(name) {
  const folder = mkdtempSync(path.join(tmpdir(), "machine-console-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  return path.join(folder, name);
}

export function newDatabase() {
  return newFile("store.db");
}

/** @param {string} text */
export function newSource(text) {
  const file = newFile("table.rs");
  writeFileSync(file, text);
  return file;
}
