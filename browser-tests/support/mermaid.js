// Reads a diagram back through Mermaid. Version 13 is a new program, and many sites still run 11, so there are two.

import { fileURLToPath } from "node:url";

/** @typedef {{ from: string, to: string, id: string }[]} Arrows */

/** Each draws its source into the page, and gives the edges that it parsed. They run in the browser. */
const READERS = {
  /** @type {(source: string) => Promise<Arrows>} */
  "mermaid": async (source) => {
    document.body.innerHTML = (await Reflect.get(window, "mermaid").render("d", source)).svg;
    return [...document.querySelectorAll(".transition")].map((edge) => {
      const [from = "", to = ""] = edge.getAttribute("data-ast")?.slice(2).split(/[>#]/) ?? [];
      return { from, to, id: edge.getAttribute("data-id") ?? "" };
    });
  },
  /** @type {(source: string) => Promise<Arrows>} */
  "mermaid-11": async (source) => {
    const mermaid = Reflect.get(window, "mermaid");
    document.body.innerHTML = (await mermaid.render("d", source)).svg;
    for (const node of document.querySelectorAll(".node, .statediagram-cluster")) {
      node.setAttribute("data-id", /state-(.+)-\d+$/.exec(node.id)?.[1] ?? node.getAttribute("data-id") ?? "");
    }
    /** @type {{ id: string, start: string, end: string }[]} */
    const edges = (await mermaid.mermaidAPI.getDiagramFromText(source)).db.getData().edges;
    return edges.map(({ id, start, end }) => ({ from: start, to: end, id }));
  },
};

export const PACKAGES = /** @type {(keyof typeof READERS)[]} */ (Object.keys(READERS));

/**
 * @param {import("playwright-core").Page} page
 * @param {keyof typeof READERS} name
 */
export function load(page, name) {
  return page.addScriptTag({ path: fileURLToPath(new URL(`../node_modules/${name}/dist/mermaid.min.js`, import.meta.url)) });
}

/**
 * The states and edges that Mermaid finds in `source`, by the text that it draws for them, sorted.
 * @param {import("playwright-core").Page} page
 * @param {keyof typeof READERS} name
 * @param {string} source
 */
export async function readBack(page, name, source) {
  return page.evaluate((arrows) => {
    const text = (/** @type {Element | null} */ element) => {
      const walker = element && document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      const parts = [];
      while (walker?.nextNode()) parts.push(walker.currentNode.textContent);
      return parts.join(" ").replace(/\s+/g, " ").trim();
    };
    const shapes = [...document.querySelectorAll(".statediagram-state")].map((shape) => {
      return { id: shape.getAttribute("data-id"), name: text(shape), box: shape.getBoundingClientRect() };
    });
    const nameOf = (/** @type {string} */ id) => shapes.find((shape) => shape.id === id)?.name ?? "*";
    const states = shapes.map(({ name, box }) => {
      const around = shapes.filter(({ box: outer }) => {
        return outer.left < box.left && outer.right > box.right && outer.top < box.top && outer.bottom > box.bottom;
      });
      const parent = around.sort((a, b) => a.box.width - b.box.width)[0];
      return parent ? `${name} in ${parent.name}` : name;
    });
    const edges = arrows.map(({ from, to, id }) => {
      const labels = `.edgeLabel[data-id="${id}"], .edgeLabel [data-id="${id}"]`;
      return `${nameOf(from)} → ${nameOf(to)} ${text(document.querySelector(labels))}`.trim();
    });
    return { states: states.sort(), edges: edges.sort() };
  }, await page.evaluate(READERS[name], source));
}
