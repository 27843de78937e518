// The map of the rows: its controls, and turning it by pointer or keyboard.

import { button, fill, h, setStyle } from "../common/dom.js";
import { later } from "../common/feedback.js";
import { counted, percent, whole } from "../common/format.js";
import { Cloud } from "./cloud.js";

const POINTS = 4000;
const RADIANS_PER_PIXEL = 0.008;
const CLICK_PIXELS = 5;
const TURNS = { ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15] };

export function mapCard(opened) {
  return h("section.card.map", { "aria-label": "Map of the rows" },
    later(async () => map(opened, await opened.get("projection", { dims: 3, limit: POINTS }))));
}

function map(opened, projection) {
  const canvas = h("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "The rows as points, coloured by segment. Arrow keys turn the view; plus and minus zoom.",
  });
  const cloud = new Cloud(canvas, projection, opened);
  const tip = h("div.tip", { hidden: true });
  const caption = h("small");
  const spin = button("", () => set({ spinning: !cloud.spinning }), ".small.quiet");
  const views = [["3-D", false], ["2-D", true]].map(([label, flat]) =>
    button(label, () => set({ flat, spinning: false }), ".small"));
  const set = (state) => {
    cloud.set(state);
    views.forEach((view, at) => (view.ariaPressed = cloud.flat === Boolean(at)));
    spin.textContent = cloud.spinning ? "Pause" : "Turn";
    spin.hidden = cloud.flat;
    caption.textContent = captionOf(projection, cloud.flat);
  };
  const hasDepth = projection.coordinates.some((point) => point[2]);
  set({ flat: !hasDepth, spinning: hasDepth && !matchMedia("(prefers-reduced-motion)").matches });
  listenToKeys(canvas, cloud, set);
  listenToPointer(canvas, cloud, set, {
    hover: (at, x, y) => showTip(tip, opened, projection, at, x, y),
    pick: (at) => opened.select(projection.labels[at]),
  });
  return [
    h("div.stage", canvas, tip, hasDepth && h("div.controls", h("div.toggle", views), spin)),
    caption,
  ];
}

function captionOf({ axes, sampled, index, n_rows }, flat) {
  const kept = axes.slice(0, flat ? 2 : 3).reduce((sum, axis) => sum + (axis.variance_share ?? 0), 0);
  return [
    sampled ? `${whole(index.length)} of ${counted(n_rows, "row")}.` : "Each dot is a row.",
    kept > 0 && `This view keeps ${percent(Number(kept.toFixed(6)))} of their variation.`,
    !flat && "Drag to turn it.",
  ].filter(Boolean).join(" ");
}

function showTip(tip, opened, { ids, index, labels }, at, x, y) {
  tip.hidden = at < 0;
  if (tip.hidden) return;
  fill(tip, h("strong", ids?.[at] ?? `Row ${index[at] + 1}`), opened.label(labels[at]));
  const left = Math.max(4, Math.min(x + 12, tip.parentElement.clientWidth - tip.offsetWidth - 4));
  setStyle(tip, { translate: `${left}px ${Math.max(4, y - tip.offsetHeight - 8)}px` });
}

function listenToKeys(canvas, cloud, set) {
  canvas.onkeydown = (event) => {
    const zoom = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(zoom || event.key in TURNS)) return;
    event.preventDefault();
    set({ spinning: false });
    if (zoom) cloud.zoomBy(zoom);
    else cloud.turn(...TURNS[event.key]);
  };
}

function listenToPointer(canvas, cloud, set, { hover, pick }) {
  let drag = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, travelled: 0 };
    set({ spinning: false });
    hover(-1);
  };
  canvas.onpointermove = ({ clientX: x, clientY: y, offsetX, offsetY }) => {
    if (!drag) return hover(cloud.pointAt(offsetX, offsetY), offsetX, offsetY);
    cloud.turn((x - drag.x) * RADIANS_PER_PIXEL, (y - drag.y) * RADIANS_PER_PIXEL);
    drag = { x, y, travelled: drag.travelled + Math.hypot(x - drag.x, y - drag.y) };
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    const at = drag?.travelled < CLICK_PIXELS ? cloud.pointAt(offsetX, offsetY) : -1;
    if (at >= 0) pick(at);
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = () => hover(-1);
  // A plain wheel scrolls the page. A pinch on a trackpad arrives as the wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    cloud.zoomBy(event.deltaY < 0 ? 1.08 : 1 / 1.08);
  }, { passive: false });
}
