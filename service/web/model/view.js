// A model: its headline, its downloads, and its tabs.

import { button, chooseByArrows, fill, h, markChosen } from "../common/dom.js";
import { warnings, withProgress } from "../common/feedback.js";
import { algorithmName, counted } from "../common/format.js";
import { openDraft } from "../start/setup.js";
import { chartsTab } from "./charts.js";
import { commandsTab } from "./commands.js";
import { compareTab } from "./compare.js";
import { downloadReport, downloadTable } from "./downloads.js";
import { Opened } from "./opened.js";
import { segmentsTab } from "./segments.js";
import { trialTab } from "./trial.js";
import { unusualTab } from "./unusual.js";
import { whyTab } from "./why.js";

export async function modelView(name, tab, signal) {
  const opened = await Opened.load(name, signal);
  // Showing a tab rewrites the address, which by now may be another view's.
  signal.throwIfAborted();
  return fill(opened.root, headline(opened), warnings(opened.model.warnings), tabs(opened, tab));
}

function headline(opened) {
  const { k, n_rows, columns, algorithm, model_id } = opened.model;
  const facts = [
    counted(n_rows, "row"),
    `${columns.filter((column) => column.used).length} of ${counted(columns.length, "column")}`,
    algorithmName(algorithm),
    !opened.hasRows && "rows not kept",
    !opened.title && model_id,
  ];
  return h("header.row.spread",
    h("div.title",
      h("h1", counted(k, "segment"), opened.title && h("span.muted", ` in ${opened.title}`)),
      h("p.muted", facts.filter(Boolean).join(" · "))),
    h("div.row.actions",
      opened.canRefit && button("Adjust", () => adjust(opened)),
      button("Report", () => downloadReport(opened), ".download"),
      opened.canRefit && button("Labelled table", () => downloadTable(opened), ".primary.download")));
}

function adjust(opened) {
  return withProgress("Fetching the rows", async ({ signal }) => {
    const source = await opened.source();
    signal.throwIfAborted();
    const { columns, n_rows, read } = structuredClone(opened.model);
    openDraft({ source, options: opened.refitOptions, table: { columns, n_rows, read } });
  });
}

function tabs(opened, wanted) {
  const all = [
    ["segments", "Segments", segmentsTab],
    opened.model.k > 0 && ["compare", "Compare", compareTab],
    ["why", `Why ${opened.model.k}?`, whyTab],
    ["charts", "Charts", chartsTab],
    opened.hasRows && ["unusual", "Unusual rows", unusualTab],
    opened.takesTypedRows && ["try", "Try a new row", trialTab],
    ["curl", "Use the API", commandsTab],
  ].filter(Boolean);
  const list = chooseByArrows(h("div.tabs", { role: "tablist", "aria-label": "Views of the model" }));
  const panels = all.map(([slug, label, draw]) => {
    const panel = h("div.stack", { id: `panel-${slug}`, role: "tabpanel", "aria-label": label, hidden: true });
    const tab = h("button", { role: "tab", "aria-controls": panel.id }, label);
    tab.onclick = () => {
      markChosen(list, tab);
      for (const other of panels) other.hidden = other !== panel;
      if (!panel.hasChildNodes()) fill(panel, draw(opened));
      history.replaceState(null, "", `#/${opened.path}${slug === "segments" ? "" : `/${slug}`}`);
      requestAnimationFrame(() => tab.scrollIntoView({ block: "nearest", inline: "center" }));
    };
    // The service writes the names into these, so they are drawn afresh.
    if (["why", "charts", "try"].includes(slug)) opened.addEventListener("rename", () => fill(panel));
    list.append(tab);
    return panel;
  });
  list.children[Math.max(0, all.findIndex(([slug]) => slug === wanted))].click();
  return [list, panels];
}
