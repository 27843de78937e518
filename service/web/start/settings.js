// The few options of a fit that most people want. The API has the rest.

import { field, h, select } from "../common/dom.js";
import { ALGORITHMS, takesK } from "../common/format.js";

const SUITS = {
  kmeans: "Compact segments. The right choice for most tables.",
  auto: "Compares several methods, which takes longer.",
  gmm: "Segments that overlap or are stretched.",
  hdbscan: "Dense groups of any shape. Leaves stray rows out.",
  dbscan: "Groups of any shape and one density. Leaves stray rows out.",
  agglomerative: "Merges rows step by step, and draws the tree.",
  kmedoids: "Each segment is centred on a real row.",
  bisecting_kmeans: "Splits the table in two, again and again.",
  minibatch_kmeans: "Learns from small batches of a very large table.",
  dbscan_kmeans: "Sets stray rows apart, then segments the rest.",
  subspace_kmeans: "Each segment has its own columns that matter.",
};

/** Edits `options` in place, and leaves out whatever is the default. */
export function settingsFields(options, changed) {
  const method = select(Object.entries(ALGORITHMS), options.algorithm ?? "kmeans");
  const k = h("input", { type: "number", min: 1, max: 10_000, value: Number(options.k) || null });
  const keep = h("input", { type: "checkbox", checked: options.store_rows !== false });
  const suits = h("span");
  const set = (name, value, usual) => (value === usual ? delete options[name] : (options[name] = value));
  const draw = () => {
    suits.textContent = SUITS[method.value];
    k.disabled = !takesK(method.value);
    k.placeholder = k.disabled ? "This method finds it" : "Automatic";
    if (k.disabled) k.value = "";
  };
  const oninput = (event) => {
    if (event.target === method) delete options.params;
    draw();
    set("algorithm", method.value, "kmeans");
    set("k", Number(k.value), 0);
    set("store_rows", keep.checked, true);
    changed();
  };
  draw();
  return h("div.stack", { oninput },
    field("Number of segments", k),
    field("Method", method, suits),
    h("div.field",
      h("label.tick", keep, "Keep the rows with the model"),
      h("small", "The map, rules and members need them.")));
}
