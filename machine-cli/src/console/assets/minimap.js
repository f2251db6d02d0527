// The whole of a graph beside it, while only a part of it is in view.

import { svg } from "./dom.js";

const SIZE = { width: 110, height: 260 };

export class Minimap {
  /**
   * @param {SVGSVGElement} picture It must be on the page.
   * @param {HTMLElement} frame What the picture scrolls in.
   */
  constructor(picture, frame) {
    const { x, y, width, height } = picture.viewBox.baseVal;
    const scale = Math.min(SIZE.width / width, SIZE.height / height);
    const lines = [...picture.querySelectorAll(".line")].map((line) => svg("path", { d: line.getAttribute("d") ?? "" }));
    this.states = [...picture.querySelectorAll(".state")].map((state) => {
      const { x = 0, y = 0, width = 0, height = 0 } = state.querySelector("rect")?.getBBox() ?? {};
      return { state, mark: svg("rect", { x, y, width, height, rx: 12 }) };
    });
    const window = svg("rect", { class: "window" });
    const attributes = { viewBox: `${x} ${y} ${width} ${height}`, width: width * scale, height: height * scale };
    this.element = svg("svg", { class: "minimap", "aria-hidden": "true", ...attributes });
    this.element.append(...lines, ...this.states.map(({ mark }) => mark), window);

    const follow = () => {
      const [whole, seen] = [picture.getBoundingClientRect(), frame.getBoundingClientRect()];
      const zoom = whole.width / width || 1;
      this.element.toggleAttribute("hidden", whole.width <= seen.width && whole.height <= seen.height);
      const sides = { x: seen.x - whole.x, y: seen.y - whole.y, width: seen.width, height: seen.height };
      for (const [name, length] of Object.entries(sides)) window.setAttribute(name, String(length / zoom));
    };
    frame.onscroll = follow;
    const observer = new ResizeObserver(follow);
    [picture, frame].forEach((element) => observer.observe(element));

    this.element.onpointerdown = this.element.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      const map = this.element.getBoundingClientRect();
      const [across, down] = [(event.x - map.x) / map.width, (event.y - map.y) / map.height];
      frame.scrollTo(across * frame.scrollWidth - frame.clientWidth / 2, down * frame.scrollHeight - frame.clientHeight / 2);
    };
  }

  /** Gives each state the colour that it has in the picture. */
  recolour() {
    for (const { state, mark } of this.states) mark.setAttribute("class", state.classList.value);
  }
}
