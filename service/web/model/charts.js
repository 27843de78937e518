// The service's own charts, each fetched when it scrolls into view.

import { button, fill, h, saveAs } from "../common/dom.js";
import { later, showError } from "../common/feedback.js";
import { fileName } from "./downloads.js";

const CHARTS = {
  profile: "Profile heat map",
  scatter: "Scatter",
  sizes: "Sizes",
  separation: "Columns that separate",
  distribution: "Distributions",
  map: "Places",
  dendrogram: "Dendrogram",
  silhouette: "Silhouette",
  elbow: "Elbow",
  "k-curves": "Scores by number of segments",
  "k-distance": "Distance to neighbours",
};

export const chartsTab = (opened) => chartCards(opened, Object.keys(CHARTS));

/** Those of `kinds` that this model can draw. */
export function chartCards(opened, kinds) {
  return later(async () => {
    const { plots } = await opened.profile();
    return h("div.charts", kinds.filter((kind) => plots.includes(kind)).map((kind) => chartCard(opened, kind)));
  });
}

function chartCard(opened, kind) {
  const frame = h("div.picture", h("div.skeleton"));
  const draw = () => fill(frame, later(() => picture(opened, kind, frame.clientWidth)));
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw();
  });
  watcher.observe(frame);
  opened.addEventListener("rename", () => watcher.observe(frame));
  const save = (format) => async () => {
    saveAs(fileName(opened, `${kind}.${format}`), await opened.get(`plots/${kind}`, { format }, "image/*"));
  };
  const saving = ["png", "svg"].map((format) =>
    button(format.toUpperCase(), () => save(format)().catch(showError), ".small.quiet.download", {
      "aria-label": `Download ${CHARTS[kind]} as ${format.toUpperCase()}`,
    }));
  return h("section.card.stack", h("header.row.spread", h("h2", CHARTS[kind]), h("div.row", saving)), frame);
}

// As an image, an SVG can run nothing and fetch nothing.
async function picture(opened, kind, room) {
  const width = Math.round(Math.min(Math.max(room - 160, 320), 900));
  const src = URL.createObjectURL(await opened.get(`plots/${kind}`, { format: "svg", width }, "image/*"));
  opened.signal.addEventListener("abort", () => URL.revokeObjectURL(src));
  return h("img", { src, alt: `Chart: ${CHARTS[kind]}` });
}
