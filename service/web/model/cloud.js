// Paints the rows on a canvas, and repaints only while something moves in view.

import { boundsOf, Camera } from "./camera.js";
import { paintMarks } from "./marks.js";

const RADIANS_PER_MS = 0.00018;
const FLATTENING_MS = 350;
const REACH_PIXELS = 14;
const GRID_LINES = 6;

export class Cloud {
  flat = false;
  spinning = false;
  #camera = new Camera();
  #places = [];
  #visible = false;
  #frame = null;
  #paintedAt = 0;

  constructor(canvas, { coordinates, labels, clusters }, opened) {
    const { half, fit } = boundsOf(coordinates);
    Object.assign(this, { canvas, labels, opened, half, points: coordinates.map(fit) });
    this.colours = new Map(clusters.map(({ id, color }) => [id, color]));
    this.centres = clusters.filter(({ center }) => center).map(({ id, center }) => ({ id, point: fit(center) }));
    this.order = [...labels.keys()];
    const resizing = new ResizeObserver(() => this.#request());
    const showing = new IntersectionObserver((entries) => {
      this.#visible = entries.at(-1).isIntersecting;
      this.#request();
    });
    for (const observer of [resizing, showing]) {
      observer.observe(canvas);
      opened.signal.addEventListener("abort", () => observer.disconnect());
    }
    for (const event of ["select", "rename"]) opened.addEventListener(event, () => this.#request());
  }

  set(state) {
    Object.assign(this, state);
    if (!this.#places.length) this.#camera.depth = Number(!this.flat);
    this.#request();
  }

  turn(right, down) {
    if (!this.flat) this.#camera.turn(right, down);
    this.#request();
  }

  zoomBy(factor) {
    this.#camera.zoomBy(factor);
    this.#request();
  }

  /** The point nearest to a place on the canvas, or -1. */
  pointAt(x, y) {
    let [nearest, least] = [-1, REACH_PIXELS];
    this.#places.forEach(([across, down], at) => {
      const distance = Math.hypot(across - x, down - y);
      if (distance < least) [nearest, least] = [at, distance];
    });
    return nearest;
  }

  #request() {
    this.#frame ??= requestAnimationFrame((now) => {
      this.#frame = null;
      if (!this.#visible || this.opened.signal.aborted) return;
      const camera = this.#camera;
      const elapsed = Math.min(now - this.#paintedAt, 50);
      this.#paintedAt = now;
      if (this.spinning) camera.turn(elapsed * RADIANS_PER_MS, 0);
      camera.depth = Math.min(1, Math.max(0, camera.depth + ((this.flat ? -1 : 1) * elapsed) / FLATTENING_MS));
      this.#paint();
      if (this.spinning || camera.depth !== Number(!this.flat)) this.#request();
    });
  }

  #paint() {
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    const project = this.#camera.projector(width, height, this.half);
    this.#paintFloor(pen, project);
    this.#paintPoints(pen, project);
    const marks = this.centres.map(({ id, point }) => ({ id, place: project(point), colour: this.colours.get(id) }));
    paintMarks(pen, marks, this.opened, width);
  }

  #paintFloor(pen, project) {
    const [wide, tall, deep] = this.half;
    pen.beginPath();
    for (let line = 0; line <= GRID_LINES; line++) {
      const at = (2 * line) / GRID_LINES - 1;
      for (const [from, to] of [
        [[at * wide, -tall, -deep], [at * wide, -tall, deep]],
        [[-wide, -tall, at * deep], [wide, -tall, at * deep]],
      ]) {
        pen.moveTo(...project(from));
        pen.lineTo(...project(to));
      }
    }
    Object.assign(pen, { strokeStyle: "#d9dee8", lineWidth: 1, globalAlpha: this.#camera.depth }).stroke();
  }

  #paintPoints(pen, project) {
    const places = (this.#places = this.points.map(project));
    const radius = Math.min(6, Math.max(1.6, (15 * Math.min(1, this.canvas.clientWidth / 480)) / places.length ** 0.26));
    const isChosen = (at) => this.labels[at] === this.opened.selected;
    // Colours repeat among very many segments, so the chosen one then lies on top of grey.
    const crowded = new Set(this.colours.values()).size < this.colours.size;
    const rank = (at) => places[at][2] + (crowded && isChosen(at));
    this.order.sort((one, other) => rank(one) - rank(other));
    for (const at of this.order) {
      const [x, y, nearness] = places[at];
      const chosen = isChosen(at);
      pen.globalAlpha = chosen ? 0.95 : 0.55;
      pen.fillStyle = crowded && !chosen ? "#c3cad8" : this.colours.get(this.labels[at]);
      pen.beginPath();
      pen.arc(x, y, radius * nearness * (chosen ? 1.1 : 0.9), 0, 2 * Math.PI);
      pen.fill();
    }
  }
}
