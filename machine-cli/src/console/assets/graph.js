// The graph, as the server drew it, with counts or a path on top.

import { get, getPicture } from "./api.js";
import { el, fill, part, svg } from "./dom.js";
import { number, shortNumber } from "./format.js";
import { Minimap } from "./minimap.js";
import { Viewport } from "./viewport.js";

/** @import { Graph } from "./types.js" */

const WIDEST_FLOW = 13;

/** @type {{ key: string, view: GraphView } | undefined} */
let shown;

/**
 * Puts a graph on the page. One that is there already keeps its zoom and its place.
 * @param {string} machine
 * @param {number} version
 * @param {boolean} counted
 * @param {AbortSignal} signal
 */
export async function showGraph(machine, version, counted, signal) {
  const query = { machine, version, counted };
  const key = JSON.stringify(query);
  if (shown?.key !== key) {
    /** @type {[Graph, SVGSVGElement]} */
    const [graph, picture] = await Promise.all([get("graph", query, signal), getPicture(query)]);
    signal.throwIfAborted();
    shown = { key, view: new GraphView(graph, picture) };
  }
  return shown.view;
}

export class GraphView {
  /**
   * @param {Graph} graph
   * @param {SVGSVGElement} picture
   */
  constructor(graph, picture) {
    this.graph = graph;
    this.picture = picture;
    const groups = (/** @type {string} */ kind) => [...picture.querySelectorAll("g")].filter((g) => g.matches(kind));
    this.states = new Map(groups(".state").map((node) => [graph.nodes[Number(node.dataset.node)] ?? "", node]));
    this.edges = groups(".edge, .caption").map((group) => {
      return { group, indices: (group.dataset.edge ?? "").split(" ").map(Number) };
    });
    for (const line of picture.querySelectorAll(".line")) {
      line.before(svg("path", { class: "flow", d: line.getAttribute("d") ?? "" }));
    }
    picture.setAttribute("role", "group");
    this.viewport = new Viewport(picture);
    fill(part("graph"), this.viewport.frame, this.viewport.controls, key(graph));
    this.viewport.start();
    this.minimap = new Minimap(picture, this.viewport.frame);
    part("graph").append(this.minimap.element);
  }

  /**
   * Makes each state a button.
   * @param {(state: string) => void} choose
   */
  onState(choose) {
    for (const [name, node] of this.states) {
      Object.assign(node, { role: "button", ariaLabel: name, tabIndex: 0 });
      node.onclick = () => choose(name);
      node.onkeydown = (event) => {
        if (event.key === "Enter") choose(name);
      };
    }
  }

  /**
   * Rings one state, or none.
   * @param {string | undefined} state
   */
  select(state) {
    const ringed = this.picture.querySelector(".current");
    const node = this.states.get(state ?? "");
    ringed?.classList.remove("current");
    node?.classList.add("current");
    if (node && node !== ringed) this.viewport.reveal(node);
  }

  /**
   * @param {Map<string, { all: number, parked: number }>} counts
   * @param {number[]} traffic
   */
  showCounts(counts, traffic) {
    for (const [name, node] of this.states) {
      const { all, parked } = counts.get(name) ?? { all: 0, parked: 0 };
      node.classList.toggle("occupied", all > 0);
      node.querySelector(".count")?.replaceChildren(shortNumber(all));
      node.querySelector("title")?.replaceChildren(`${name}: ${number(all)}, of which ${number(parked)} parked`);
      markParked(node, parked ? `${shortNumber(parked)} parked` : "");
    }
    const busiest = traffic.reduce((most, taken) => Math.max(most, taken), 1);
    for (const { group, indices } of this.edges) {
      const taken = indices.reduce((sum, index) => sum + (traffic[index] ?? 0), 0);
      group.style.setProperty("--flow", `${taken && 3 + (WIDEST_FLOW - 3) * Math.sqrt(taken / busiest)}px`);
      group.classList.toggle("idle", taken === 0 && !group.matches(".is-start"));
      group.querySelector(".count")?.replaceChildren(shortNumber(taken));
    }
    this.minimap.recolour();
  }

  /**
   * Draws the way that one instance has come, and fades the rest.
   * @param {{ states: string[], edges: number[], state: string | undefined, parked: boolean }} path
   */
  showPath({ states, edges, state, parked }) {
    const [visited, taken] = [new Set(states), new Set(edges)];
    this.picture.classList.add("traced");
    for (const [name, node] of this.states) {
      node.classList.toggle("on-path", visited.has(name) || name === state);
      markParked(node, parked && name === state ? "parked" : "");
    }
    for (const { group, indices } of this.edges) {
      group.classList.toggle("on-path", indices.some((index) => taken.has(index)));
    }
    this.select(state);
    this.minimap.recolour();
  }
}

/**
 * @param {SVGGElement} node
 * @param {string} text Empty for no mark.
 */
function markParked(node, text) {
  node.classList.toggle("parked", text !== "");
  node.querySelector(".mark")?.remove();
  const box = node.querySelector("rect");
  if (!text || !box) return;
  const width = 14 + 5.8 * text.length;
  const [x, y] = [box.x.baseVal.value + box.width.baseVal.value + 22 - width, box.y.baseVal.value - 9];
  const pill = svg("rect", { x, y, width, height: 17, rx: 8.5 });
  node.append(svg("g", { class: "mark" }, pill, svg("text", { x: x + width / 2, y: y + 12 }, text)));
}

/**
 * A sample of each kind of edge that the graph has.
 * @param {Graph} graph
 */
function key(graph) {
  const kinds = ["event", "automatic", "timer", "failure", "timeout"];
  const sample = (/** @type {string} */ kind) => {
    const head = kind === "automatic" ? "M19 2l4 4-4 4m5-8l4 4-4 4" : "M22 3l7 3-7 3z";
    const arrow = [svg("path", { class: "line", d: "M1 6H26" }), svg("path", { class: "head", d: head })];
    const picture = svg("svg", { class: "machine-diagram", width: 30, height: 12 }, svg("g", { class: `is-${kind}` }, ...arrow));
    return el("li", "", picture, kind);
  };
  return el("ul", "legend", kinds.filter((kind) => graph.edges.some((edge) => edge.kind === kind)).map(sample));
}
