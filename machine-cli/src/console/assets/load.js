// The one way that a page gets its data: again and again, and with a word on it whenever what is shown may be stale.

import { Refusal } from "./api.js";
import { fill, part } from "./dom.js";
import { moment, prose } from "./format.js";

const REFRESH_MS = 2000;
/** Counting is work for the database, so a page that is left open rests this many times as long as it asked. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 30_000;
const SLOW_MS = 5000;

/**
 * Runs `refresh` now, and again a while after each time it has ended, however it ended, while the page is in view.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh
 * @param {() => void} showNothing Called on a failure before the first success.
 * @returns {() => void} Has it run again as soon as it can.
 */
export function keepFresh(signal, refresh, showNothing) {
  /** @type {number | undefined} */
  let freshAt;
  let isWanted = true;
  let wake = () => {};

  /** Says how long to rest. */
  async function attempt() {
    const [began, isFirst] = [performance.now(), freshAt === undefined];
    const slow = setTimeout(() => signal.aborted || !part("trouble").hidden || warn("The answer is slow to come.", freshAt), SLOW_MS);
    try {
      await refresh();
      signal.throwIfAborted();
      freshAt = Date.now();
      markStale(false);
      return isFirst ? REFRESH_MS : Math.min(Math.max(REFRESH_MS, REST_FACTOR * (performance.now() - began)), LONGEST_REST_MS);
    } catch (error) {
      if (signal.aborted) return 0;
      if (isFirst) showNothing();
      markStale(true);
      warn(error instanceof Refusal ? `${error.message}.` : "The console does not answer.", freshAt);
      return REFRESH_MS;
    } finally {
      clearTimeout(slow);
    }
  }

  async function run() {
    while (!signal.aborted) {
      const isDue = isWanted || !document.hidden;
      isWanted = false;
      const rest = isDue ? await attempt() : REFRESH_MS;
      if (isWanted) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(resolve, rest);
      });
    }
  }
  void run();
  return () => {
    isWanted = true;
    wake();
  };
}

/**
 * Nobody should act on what may no longer be so.
 * @param {boolean} isStale
 */
function markStale(isStale) {
  part("trouble").hidden = !isStale;
  document.querySelector("main")?.classList.toggle("stale", isStale);
  for (const buttons of part("panel").querySelectorAll("fieldset")) buttons.disabled = isStale;
}

/**
 * @param {string} why
 * @param {number | undefined} freshAt
 */
function warn(why, freshAt) {
  const trouble = part("trouble");
  // A screen reader says an alert again each time that it is written.
  if (trouble.dataset.says !== `${why} ${freshAt}`) {
    const age = freshAt === undefined ? [] : [" What you see is stale: it was loaded ", moment(freshAt), "."];
    fill(trouble, prose(why), age, " The page keeps trying.");
  }
  [trouble.dataset.says, trouble.hidden] = [`${why} ${freshAt}`, false];
}
