// The first view: drop a file, or take the example.

import { button, h } from "../common/dom.js";
import { toast } from "../common/feedback.js";
import { exampleSource, fileSource } from "../common/sources.js";
import { recentModels } from "./library.js";
import { openTable } from "./setup.js";

const STEPS = [
  ["Check the columns", "Ids, dates, gaps and odd encodings are sorted out for you. Correct anything you like."],
  ["Meet the segments", "Each comes with a name, a profile, a simple rule and its most typical members."],
  ["Put them to work", "Download your table with its labels, or place each new customer by one API call."],
];

const openFile = (file) => openTable(() => fileSource(file));

export function homeView() {
  const picker = h("input", { type: "file", hidden: true });
  picker.onchange = () => {
    if (picker.files.length) openFile(picker.files[0]);
    picker.value = "";
  };
  return h("div.home",
    h("section.hero",
      h("h1", "Find the segments in your table"),
      h("p.lead", "Bring the file as you have it. Covey finds the groups, names them, and shows what sets each one apart.")),
    h("section.drop",
      h("img", { src: "static/groups.svg", alt: "", width: 220, height: 96 }),
      h("h2", "Drop a file here"),
      h("p.muted", "CSV, Excel, Parquet, Arrow or JSON, with one row for each thing to group"),
      h("div.row",
        button("Choose a file", () => picker.click(), ".primary.large"),
        button("Try the example", () => openTable(exampleSource), ".large")),
      picker),
    h("ol.steps", STEPS.map(([title, text]) => h("li", h("h3", title), h("p.muted", text)))),
    recentModels());
}

/** A file may be dropped anywhere, on any view. */
export function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const light = (on) => document.body.classList.toggle("dragging", on);
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    light(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || light(false));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    light(false);
    const { files } = event.dataTransfer;
    if (files.length !== 1) toast("Drop one file at a time.");
    else if (!document.querySelector("dialog[open]")) openFile(files[0]);
  });
}
