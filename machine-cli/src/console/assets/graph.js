// The graph, as the server drew it, with counts or a path on top.

import { get, getPicture } from "./api.js";
import { button, el, fill, part, svg } from "./dom.js";
import { duration, number, shortNumber } from "./format.js";
import { Minimap } from "./minimap.js";
import { Viewport } from "./viewport.js";

/** @import { Graph, Machine, StateTimes } from "./types.js" */

const WIDEST_FLOW = 13;

/** @type {{ key: string, view: GraphView } | undefined} */
let shown;

function isCompact() {
  return sessionStorage.getItem("compact") === "true";
}

/** Swaps between the graph with all its labels, and one that shows more states at once. */
function compactSwitch() {
  const swap = () => {
    sessionStorage.setItem("compact", String(!isCompact()));
    dispatchEvent(new HashChangeEvent("hashchange"));
  };
  return button("Compact", swap, { ariaPressed: String(isCompact()), title: "Leave out the labels of edges" });
}

/**
 * Puts a graph on the page. One that is there already keeps its zoom and its place.
 * @param {Machine} machine
 * @param {number} version
 * @param {"path" | "counts" | "times"} overlay What will be drawn on top.
 * @param {AbortSignal} signal
 */
export async function showGraph(machine, version, overlay, signal) {
  const query = { machine: machine.name, version, counted: overlay !== "path", compact: isCompact() };
  const key = JSON.stringify([query, overlay, machine.versions.find((each) => each.version === version)?.revision]);
  if (shown?.key !== key) {
    /** @type {[Graph, SVGSVGElement]} */
    const [graph, picture] = await Promise.all([get("graph", query, signal), getPicture(query)]);
    signal.throwIfAborted();
    shown = { key, view: new GraphView(graph, picture) };
  }
  return shown.view;
}

/**
 * The version to draw when none is chosen: the one that new instances take.
 * @param {Machine} machine
 */
export function usualVersion({ versions }) {
  return Number((versions.findLast(({ status }) => status === "published") ?? versions.at(-1))?.version);
}

/** Takes the graph off the page. */
export function hideGraph() {
  shown = undefined;
  fill(part("graph"));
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
      const label = group.querySelector("title")?.textContent;
      return { group, label, indices: (group.dataset.edge ?? "").split(" ").map(Number) };
    });
    for (const line of picture.querySelectorAll(".line")) {
      line.before(svg("path", { class: "flow", d: line.getAttribute("d") ?? "" }));
    }
    picture.setAttribute("role", "group");
    this.viewport = new Viewport(picture, isCompact());
    this.viewport.controls.prepend(compactSwitch());
    for (const node of this.states.values()) {
      node.onpointerenter = node.onfocus = () => this.pickOutEdges(Number(node.dataset.node));
      node.onpointerleave = node.onblur = () => this.pickOutEdges(-1);
    }
    fill(part("graph"), this.viewport.frame, el("div", "footer", key(graph), this.viewport.controls));
    this.viewport.start();
    this.minimap = new Minimap(picture, this.viewport.frame);
    part("graph").append(this.minimap.element);
  }

  /**
   * Thickens the edges that enter and leave a node.
   * @param {number} node
   */
  pickOutEdges(node) {
    const meets = (/** @type {number} */ index) => [this.graph.edges[index]?.from, this.graph.edges[index]?.to].includes(node);
    for (const { group, indices } of this.edges) group.classList.toggle("near", indices.some(meets));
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
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        choose(name);
      };
    }
  }

  /**
   * Rings these states, and no others.
   * @param {string[]} states
   */
  select(states) {
    const nodes = states.flatMap((state) => this.states.get(state) ?? []);
    const newlyRinged = nodes.find((node) => !node.classList.contains("current"));
    for (const node of this.states.values()) node.classList.toggle("current", nodes.includes(node));
    if (newlyRinged) this.viewport.reveal(newlyRinged);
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
    for (const { group, label, indices } of this.edges) {
      if (group.matches(".is-start")) continue;
      const taken = indices.reduce((sum, index) => sum + (traffic[index] ?? 0), 0);
      group.style.setProperty("--flow", `${taken && 3 + (WIDEST_FLOW - 3) * Math.sqrt(taken / busiest)}px`);
      group.classList.toggle("idle", taken === 0);
      group.querySelector("title")?.replaceChildren([label, `taken: ${number(taken)}`].filter(Boolean).join("\n"));
      group.querySelector(".count")?.replaceChildren(shortNumber(taken));
    }
    this.minimap.recolour();
  }

  /**
   * Writes each state's median stay in it, and colours it by all the time that was spent there.
   * @param {StateTimes[]} states
   */
  showTimes(states) {
    const most = Math.max(1, ...states.filter(({ state }) => this.states.has(state)).map(({ total }) => total));
    this.picture.classList.add("timed");
    for (const [name, node] of this.states) {
      const { median = null, p95 = null, total = 0 } = states.find(({ state }) => state === name) ?? {};
      const [usual, long] = median === null || p95 === null ? [] : [duration(median), duration(p95)];
      node.style.setProperty("--heat", `${(45 * total) / most}%`);
      node.querySelector(".count")?.replaceChildren(usual ?? "");
      node.querySelector("title")?.replaceChildren(usual ? `${name}: half stay at most ${usual}, and 95% at most ${long}` : name);
      mark(node, long ? `95%: ${long}` : "");
    }
    for (const { group } of this.edges) group.querySelector(".count")?.replaceChildren();
    this.minimap.recolour();
  }

  /**
   * Draws the way that one instance has come, and fades the rest.
   * @param {{ states: string[], edges: number[], active: string[], parked: boolean }} path
   */
  showPath({ states, edges, active, parked }) {
    const [visited, taken] = [new Set(states), new Set(edges)];
    this.picture.classList.add("traced");
    for (const [name, node] of this.states) {
      node.classList.toggle("on-path", visited.has(name) || active.includes(name));
      markParked(node, parked && active.includes(name) ? "parked" : "");
    }
    for (const { group, indices } of this.edges) {
      group.classList.toggle("on-path", indices.some((index) => taken.has(index)));
    }
    this.select(active);
    this.minimap.recolour();
  }
}

/**
 * @param {SVGGElement} node
 * @param {string} text Empty for no mark.
 */
function markParked(node, text) {
  node.classList.toggle("parked", text !== "");
  mark(node, text);
}

/**
 * Puts a pill on a state's corner.
 * @param {SVGGElement} node
 * @param {string} text Empty for none.
 */
function mark(node, text) {
  node.querySelector(".mark")?.remove();
  const box = node.querySelector("rect");
  if (!text || !box) return;
  const width = 14 + 5.8 * text.length;
  const { x: left, y: top, width: across, height } = box.getBBox();
  // Arrows end in the middle, and a low box has its text where the mark would lie.
  const [x, y] = [Math.max(left + across + 16 - width, left + across / 2 + 8), top - (height < 30 ? 13 : 9)];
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
