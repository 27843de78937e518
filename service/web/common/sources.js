// Where a model's table came from. A file stays in the browser and is sent with each call, so
// that no dataset is left on the server. A source is `{ name, file }`, with the example's `url`,
// or with `rfm` where the file's order lines are summed up into customers.

import { borrowing, call, discard } from "./api.js";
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

function tableForm({ file }, options) {
  const body = new FormData();
  body.append("config", JSON.stringify(options));
  body.append("file", file, "table");
  return body;
}

async function borrowDataset(path, body, watch, use) {
  const dataset = await call("POST", path, { body, ...watch });
  return borrowing(`datasets/${dataset.dataset_id}`, () => {
    watch.signal.throwIfAborted();
    return use(dataset);
  });
}

function withDataset(source, read, watch, use) {
  const sumUp = ({ dataset_id }) => borrowDataset(`datasets/${dataset_id}/rfm`, source.rfm, watch, use);
  return borrowDataset("datasets", tableForm(source, { read }), watch, source.rfm ? sumUp : use);
}

/** `send` gets the body of a request that holds the table and the options. */
export function withTable(source, options, watch, send) {
  if (!source.rfm) return send(tableForm(source, options));
  const { read, ...rest } = options;
  return withDataset(source, read, watch, ({ dataset_id }) => send({ ...rest, dataset_id }));
}

/** How the service reads the table, and what it makes of each column. */
export const survey = (source, read, watch) => withDataset(source, read, watch, (dataset) => dataset);

export async function fit(source, options, watch) {
  const undo = ({ model_id }) => discard(`models/${model_id}`);
  const model = await withTable(source, options, watch, (body) => runJob("fit", body, watch, undo));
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
