// The fitted rows that fit their segment least.

import { card, firstFew, h, table } from "../common/dom.js";
import { later } from "../common/feedback.js";

const NOTABLE_SHARE = 0.15;

function causes(opened, reason) {
  if (!reason?.columns.length) return reason?.text;
  const notable = reason.columns.filter(({ share }, at) => at === 0 || share >= NOTABLE_SHARE);
  return notable.map(({ column, value, center }) =>
    h("p", `${column}: `, h("strong", opened.brief(column, value)), center !== null && h("span.muted", ` (usually ${opened.brief(column, center)})`)));
}

export function unusualTab(opened) {
  const lead = "The rows that lie furthest from the rest of their segment: mistakes in the data, or cases worth a look. A distance of 3× is three times the usual.";
  return card("Unusual rows", lead, later(async () => {
    const found = await opened.get("outliers", { limit: 100 });
    const row = (at) => h("tr",
      h("th", { scope: "row" }, found.ids?.[at] ?? `Row ${found.index[at] + 1}`),
      h("td", opened.label(found.labels[at])),
      h("td", `${found.scores[at].toFixed(1)}×`),
      h("td", causes(opened, found.reasons[at])));
    const headings = ["Member", "Segment", "Distance", "What is unusual"];
    const draw = (few) => table("Unusual rows", headings, few.map(row));
    return h("div.unusual.stack", firstFew([...found.index.keys()], 20, "rows", draw));
  }));
}
