// The fitted rows that fit their segment least.

import { card, firstFew, h, table } from "../common/dom.js";
import { later } from "../common/feedback.js";

export function unusualTab(opened) {
  const lead = "The rows that lie furthest from the rest of their segment: mistakes in the data, or cases worth a look.";
  return card("Unusual rows", lead, later(async () => {
    const found = await opened.get("outliers", { limit: 100 });
    const row = (at) => h("tr",
      h("th", { scope: "row" }, found.ids?.[at] ?? `Row ${found.index[at] + 1}`),
      h("td", opened.label(found.labels[at])),
      h("td", found.scores[at]?.toFixed(2), found.outlier[at] && h("span.tag.warm", "outlier")),
      h("td", found.reasons[at]));
    const headings = ["Member", "Segment", "Score", "What is unusual"];
    const draw = (few) => table("Unusual rows", headings, few.map(row));
    return h("div.unusual.stack", firstFew([...found.index.keys()], 20, "rows", draw));
  }));
}
