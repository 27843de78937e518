// The service's own charts.

import { button, chooseByArrows, field, fill, h, markChosen, saveAs, select } from "../common/dom.js";
import { later, showError } from "../common/feedback.js";
import { NUMERIC } from "../common/format.js";
import { fileName } from "./downloads.js";

const CHARTS = {
  scatter: "Scatter",
  profile: "Profile heat map",
  distribution: "Distributions",
  separation: "What separates them",
  sizes: "Sizes",
  map: "Places",
  dendrogram: "Dendrogram",
  silhouette: "Silhouette",
  elbow: "Elbow",
  "k-curves": "Scores for each k",
  "k-distance": "k-distance",
};
const ROOM_FOR_LABELS = 240;

export function chartsTab(opened) {
  return later(async () => {
    const { plots, columns } = await opened.profile();
    const shown = h("section.card.stack");
    const option = (kind) => h("button", {
      role: "option",
      onclick: ({ target }) => {
        markChosen(list, target);
        fill(shown, chartWithControls(opened, kind, columns));
      },
    }, CHARTS[kind]);
    const kinds = Object.keys(CHARTS).filter((kind) => plots.includes(kind));
    const list = chooseByArrows(h("div.kinds", { role: "listbox", "aria-label": "Charts" }, kinds.map(option)));
    list.firstChild.click();
    return h("div.gallery", list, shown);
  });
}

/** Those of `kinds` that this model can draw, side by side. */
export function chartCards(opened, kinds) {
  return later(async () => {
    const { plots } = await opened.profile();
    const cards = kinds.filter((kind) => plots.includes(kind)).map((kind) => h("div.card", chart(opened, kind, {})));
    return h("div.charts", cards);
  });
}

function chartWithControls(opened, kind, columns) {
  const frame = h("div");
  const { fields, query } = CONTROLS[kind]?.(columns) ?? { query: () => ({}) };
  const draw = () => fill(frame, chart(opened, kind, query()));
  const save = (format) => opened.get(`plots/${kind}`, { ...query(), format }, "image/*")
    .then((file) => saveAs(fileName(opened, `${kind}.${format}`), file), showError);
  const saving = ["png", "svg"].map((format) => button(format.toUpperCase(), () => save(format), ".small.download"));
  draw();
  return [h("header.row.spread", h("div.row", { onchange: draw }, fields), h("div.row", saving)), frame];
}

const named = (columns, types) => columns.filter(({ type }) => types.includes(type)).map(({ name }) => [name, name]);

const CONTROLS = {
  scatter(columns) {
    const numbers = named(columns, NUMERIC);
    const own = numbers.length > 1 ? [["own", "Two columns"]] : [];
    const layout = select([["pca", "Main directions (PCA)"], ...own, ["umap", "Neighbourhoods (UMAP)"]]);
    const axes = [0, 1].map((at) => select(numbers, numbers[at]?.[0]));
    const pair = h("div.row", { hidden: true }, field("Across", axes[0]), field("Up", axes[1]));
    // A column against itself shows nothing, so the other axis then moves on.
    axes.forEach((axis, at) => axis.addEventListener("change", () => {
      const other = axes[1 - at];
      if (other.value === axis.value) other.selectedIndex = axis.selectedIndex === 0 ? 1 : 0;
    }));
    layout.onchange = () => (pair.hidden = layout.value !== "own");
    return {
      fields: [field("Axes", layout), pair],
      query: () => (pair.hidden ? { method: layout.value } : { columns: axes.map((axis) => axis.value) }),
    };
  },
  distribution(columns) {
    const column = select([["", "Those that separate most"], ...named(columns, [...NUMERIC, "category", "date"])]);
    return { fields: field("Column", column), query: () => ({ columns: column.value || null }) };
  },
};

// As an image, an SVG can run nothing and fetch nothing.
function chart(opened, kind, query) {
  const box = later(async () => {
    await new Promise(requestAnimationFrame);
    const width = Math.round(Math.min(Math.max(box.clientWidth - ROOM_FOR_LABELS, 260), 680));
    const src = URL.createObjectURL(await opened.get(`plots/${kind}`, { ...query, format: "svg", width }, "image/*"));
    opened.signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    return h("img.picture", { src, alt: `Chart: ${CHARTS[kind]}` });
  });
  return box;
}
