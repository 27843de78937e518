// The labelled table and the report, as files.

import { call } from "../common/api.js";
import { saveAs } from "../common/dom.js";
import { withProgress } from "../common/feedback.js";
import { withTable } from "../common/sources.js";

// Without it, Excel reads UTF-8 in the computer's own encoding.
const BYTE_ORDER_MARK = "\ufeff";

export function fileName({ title, model }, ending) {
  return `${(title ?? model.model_id).replace(/(\.\w{2,7})?(\.gz)?$/, "")}-${ending}`;
}

export function downloadTable(opened) {
  return withProgress("Labelling the table", async (watch) => {
    const csv = await labelled(opened, watch);
    watch.signal.throwIfAborted();
    saveAs(fileName(opened, "segments.csv"), new Blob([BYTE_ORDER_MARK, csv], { type: csv.type }));
  });
}

export function labelledQuery({ everyColumn }) {
  return { keep_columns: everyColumn, fields: ["labels", "names", "confidence", "outlier"] };
}

/** A model that kept no rows labels the file that this tab still has. */
function labelled(opened, watch) {
  const how = { accept: "text/csv", ...watch };
  const query = labelledQuery(opened);
  if (opened.hasRows) return call("GET", `${opened.path}/assignments`, { query, ...how });
  const options = { ...query, model_id: opened.model.model_id, read: opened.options.read };
  return withTable(opened.fit.source, options, watch, (body) => call("POST", "predict", { body, ...how }));
}

export function downloadReport(opened) {
  return withProgress("Writing the report", async ({ signal, report }) => {
    report("drawing its charts");
    const page = await call("GET", `${opened.path}/report`, { accept: "text/html", signal });
    saveAs(fileName(opened, "report.html"), page);
  });
}
