// The step before a run: check how the table was read, and choose what to group by.

import { commandBox, fitCommand } from "../common/curl.js";
import { button, fill, form, go, h } from "../common/dom.js";
import { failure, warnings, withProgress } from "../common/feedback.js";
import { counted } from "../common/format.js";
import { fit, survey } from "../common/sources.js";
import { columnsCard } from "./columns.js";
import { ordersPanel } from "./orders.js";
import { readingPanel } from "./reading.js";
import { settingsFields } from "./settings.js";

/** `{ source, options }`, with the `table` as it was read or else the `error`. */
let draft = null;

export function openDraft(given) {
  draft = given;
  go("/columns");
}

export function openTable(getSource, read = {}) {
  return withProgress("Reading the table", async (watch) => {
    const source = await getSource();
    const options = Object.keys(read).length ? { read } : {};
    try {
      openDraft({ source, options, table: await survey(source, read, watch) });
    } catch (error) {
      // Another encoding or header line may cure these, so the reading options are shown.
      if (source.rfm || ![400, 422].includes(error.status)) throw error;
      openDraft({ source, options, error });
    }
  });
}

export async function runFit(source, options, watch) {
  go(`/models/${(await fit(source, options, watch)).model_id}`);
}

export function setupView() {
  if (!draft) return location.replace("#/");
  const { source, options, table, error } = draft;
  const reading = readingPanel(table?.read, options.read, (read) => openTable(() => source, read));
  const title = h("h1", source.name ?? "The model's rows");
  if (error) {
    const another = h("p", h("a", { href: "#/" }, "Choose another file"));
    return h("section.narrow.stack", title, failure(error), reading, another);
  }
  const { panel, refresh } = runPanel(draft);
  const sumUp = (rfm) => openTable(() => ({ ...source, rfm }), options.read);
  const orders = !source.rfm && ordersPanel(table.columns, sumUp);
  const parts = [columnsCard(table, options, refresh), !source.rfm && reading];
  const facts = h("p.muted",
    `${counted(table.n_rows, source.rfm ? "customer" : "row")} · ${counted(table.columns.length, "column")} `,
    source.rfm && button("Back to the orders", () => sumUp(undefined), ".small"));
  return h("div.stack",
    h("header", title, facts),
    h("div.setup",
      h("div.stack", warnings(table.warnings, true), orders?.open ? [orders, parts] : [parts, orders]),
      panel));
}

function runPanel({ source, options, table }) {
  const start = h("button.button.primary.large", "Find segments");
  const tally = h("p.muted", { role: "status" });
  const command = h("div");
  const refresh = () => {
    const used = table.columns.filter((column) => column.used).length;
    start.disabled = !used;
    tally.textContent = used ? `Using ${used} of ${counted(table.columns.length, "column")}` : "Tick at least one column";
    fill(command, commandBox("Fit with curl", fitCommand(source, options)));
  };
  refresh();
  const run = () => withProgress("Finding segments", (watch) => runFit(source, options, watch));
  const panel = form(".card.stack.run", run,
    h("h2", "Settings"),
    settingsFields(options, refresh),
    h("div.launch", start, tally),
    h("details", h("summary", "The same with curl"), command));
  return { panel, refresh };
}
