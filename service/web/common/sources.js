// Where a model's table came from. A file stays in the browser and is sent with each call, so
// that no dataset is left on the server.

import { call, discard } from "./api.js";
import { runJob } from "./jobs.js";

const TITLES = "covey-titles";
const MOST_TITLES = 500;

/** For each model fitted in this tab: `{ source, options, model }`. */
export const fits = new Map();

export const fileSource = (file) => ({ name: file.name, file });

export async function exampleSource() {
  const url = "static/example.csv";
  return { name: "Example customers", url, file: await call("GET", url, { accept: "text/csv" }) };
}

export function tableForm({ file }, options) {
  const body = new FormData();
  body.append("config", JSON.stringify(options));
  body.append("file", file, "table");
  return body;
}

/** How the service reads the table, and what it makes of each column. */
export async function survey(source, read, watch) {
  const dataset = await call("POST", "datasets", { body: tableForm(source, { read }), ...watch });
  await discard(`datasets/${dataset.dataset_id}`);
  watch.signal.throwIfAborted();
  return dataset;
}

export async function fit(source, options, watch) {
  const undo = ({ model_id }) => discard(`models/${model_id}`);
  const model = await runJob("fit", tableForm(source, options), watch, undo);
  fits.set(model.model_id, { source, options: structuredClone(options), model });
  if (source.name) keepTitles([...titles(), [model.model_id, source.name]]);
  return model;
}

// The service keeps no file names, so this browser does.
const titles = () => JSON.parse(localStorage.getItem(TITLES) ?? "[]");
const keepTitles = (all) => localStorage.setItem(TITLES, JSON.stringify(all.slice(-MOST_TITLES)));

export const titleOf = (modelId) => titles().find(([id]) => id === modelId)?.[1];

export async function deleteModel(modelId) {
  await call("DELETE", `models/${modelId}`);
  fits.delete(modelId);
  keepTitles(titles().filter(([id]) => id !== modelId));
}
