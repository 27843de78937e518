// The main tab: the map and the list of segments, beside the chosen one.

import { chooseByArrows, fill, h, markChosen } from "../common/dom.js";
import { counted, percent } from "../common/format.js";
import { segmentDetail } from "./detail.js";
import { mapCard } from "./map.js";
import { colourOf } from "./opened.js";

export function segmentsTab(opened) {
  const { segments } = opened;
  const largest = Math.max(...segments.map((segment) => segment.share));
  const list = chooseByArrows(h("div.segments.card", { role: "listbox", "aria-label": "Segments" },
    segments.map((segment) => option(opened, segment, largest))));
  const detail = h("section.card.detail.stack", { "aria-label": "The chosen segment" });
  const draw = () => {
    const chosen = list.children[segments.findIndex(({ id }) => id === opened.selected)];
    markChosen(list, chosen);
    reveal(chosen, list);
    fill(detail, segmentDetail(opened, opened.selected));
  };
  opened.addEventListener("select", draw);
  draw();
  return h("div.explorer", h("div.overview", opened.hasRows && mapCard(opened), list), detail);
}

function option(opened, { id, size, share }, largest) {
  return h("button", { role: "option", style: colourOf(id), onclick: () => opened.select(id) },
    opened.label(id),
    h("span.muted.size", counted(size, "row")),
    h("strong", percent(share)),
    h("span.meter", { style: { "--share": share / largest } }));
}

/** Scrolls the list alone, where scrollIntoView would move the page too. */
function reveal(item, list) {
  const [inner, outer] = [item.getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(0, inner.top - outer.top) + Math.max(0, inner.bottom - outer.bottom);
}
