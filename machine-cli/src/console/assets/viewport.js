// A picture that scrolls, drags and zooms.

import { button, el } from "./dom.js";

/** The smallest text is 11 px, so a graph that would have to shrink scrolls instead. A compact one has larger text. */
const READABLE = { labelled: 1, compact: 0.7 };
const LARGEST_FIT = 1.2;
const PADDING = 32;

export class Viewport {
  /**
   * @param {SVGSVGElement} picture
   * @param {boolean} isCompact
   */
  constructor(picture, isCompact) {
    this.picture = picture;
    this.readable = isCompact ? READABLE.compact : READABLE.labelled;
    this.size = picture.viewBox.baseVal;
    this.scale = 1;
    this.frame = el("div", { className: "frame", tabIndex: 0 }, picture);
    this.controls = el(
      "div",
      "zoom",
      button("−", () => this.zoom(this.scale / 1.25), { ariaLabel: "Zoom out" }),
      button("Fit", () => this.zoom(this.fitting())),
      button("+", () => this.zoom(this.scale * 1.25), { ariaLabel: "Zoom in" }),
    );
    this.frame.onpointermove = (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") this.frame.scrollBy(-event.movementX, -event.movementY);
    };
    this.frame.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(this.scale * Math.exp(-event.deltaY / 400));
    };
  }

  fitting() {
    const { clientWidth, clientHeight } = this.frame;
    return Math.min((clientWidth - PADDING) / this.size.width, (clientHeight - PADDING) / this.size.height, LARGEST_FIT);
  }

  /** Shows as much as can be read, from the top. The frame must be on the page. */
  start() {
    this.zoom(Math.max(this.fitting(), this.readable));
    this.frame.scrollTop = 0;
    this.picture.querySelector(".origin")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  /**
   * Zooms around the middle of what is in view.
   * @param {number} scale
   */
  zoom(scale) {
    const { frame } = this;
    const x = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
    const y = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    this.scale = Math.min(Math.max(scale, Math.min(this.fitting(), 0.3)), 3);
    this.picture.style.width = `${this.size.width * this.scale}px`;
    this.picture.style.height = `${this.size.height * this.scale}px`;
    frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
  }

  /**
   * Brings a part of the picture to the middle, unless it is well in view.
   * @param {Element} shape
   */
  reveal(shape) {
    const [inner, outer] = [shape.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    const room = Math.min(inner.top - outer.top, outer.bottom - inner.bottom, inner.left - outer.left, outer.right - inner.right);
    if (room < PADDING) {
      const left = (inner.left + inner.right - outer.left - outer.right) / 2;
      this.frame.scrollBy(left, (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
    }
  }
}
