// What the page did, as curl commands.

import { commandBox, curl, fitCommand, predictCommand } from "../common/curl.js";
import { card, h } from "../common/dom.js";
import { later } from "../common/feedback.js";
import { currentKey } from "../common/key.js";
import { labelledQuery } from "./downloads.js";
import { sampleRow } from "./trial.js";

export function commandsTab(opened) {
  const source = opened.fit?.source ?? {};
  const block = (title, note, command) => h("section", h("h3", title), note && h("p.muted", note), commandBox(title, command));
  const where = source.file?.name ? "Run it in the folder that holds the file." : "Put your file's name in place of table.csv.";
  const lead = [
    "The page uses only ", h("a", { href: "docs" }, "the public API"), ". These commands are for bash or zsh.",
    currentKey() && [" Set ", h("code", "COVEY_API_KEY"), " to your key first."],
  ];
  return card("Do the same from a script", lead, later(async () => {
    const row = sampleRow(opened, (await opened.profile()).groups[0]);
    return h("div.sections",
      opened.takesTypedRows &&
        block("Place a new row", null, predictCommand({ model_id: opened.model.model_id, data: [row] })),
      opened.model.lineage.relation !== "update" &&
        block("Fit this model again", !source.url && where, fitCommand(source, opened.options)),
      opened.hasRows && block("Get the labelled table", null,
        curl(`${opened.path}/assignments`, labelledQuery(opened), ["-H", "Accept: text/csv"], ["-o", "segments.csv"])),
      block("Get the report", null, curl(`${opened.path}/report`, {}, ["-o", "report.html"])));
  }));
}
