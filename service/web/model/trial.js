// Try a new row: type its values, and see its segment with the reasons.

import { call } from "../common/api.js";
import { commandBox, predictCommand } from "../common/curl.js";
import { card, field, fill, form, h, select, wrappable } from "../common/dom.js";
import { failure, later, warnings } from "../common/feedback.js";
import { measure, NUMERIC, percent, rangeOf } from "../common/format.js";
import { colourOf, NOISE } from "./opened.js";
import { statsOf } from "./traits.js";

const TYPING_PAUSE_MS = 250;

const valueIn = (row, name) => (Object.hasOwn(row, name) ? row[name] : null);
const hasTimes = ({ min, max }) => `${min}${max}`.includes("T");

/** A row to begin from: a segment's most typical member, or else its averages. */
export function sampleRow({ model }, group) {
  const member = group.typical[0]?.values ?? {};
  // The profile has no vectors, and only some of very many columns.
  const centre = model.clusters.find(({ id }) => id === group.id)?.center ?? {};
  const valueOf = ({ name, type }) => {
    const { median, mean, mode } = statsOf(group, name);
    const usual = mode ?? median ?? mean ?? valueIn(centre, name);
    const own = valueIn(member, name);
    if (type === "text" && Array.isArray(usual)) return own ?? usual.join(" ");
    if (!NUMERIC.includes(type)) return own ?? usual;
    return typeof own === "number" ? own : usual && Number(usual.toPrecision(6));
  };
  return Object.fromEntries(model.columns.filter(({ used }) => used).map((column) => [column.name, valueOf(column)]));
}

export function trialTab(opened) {
  return later(async () => {
    const { groups, columns } = await opened.profileWith(opened.selected);
    const rank = ({ name }) => columns.findIndex((column) => column.name === name);
    const used = opened.model.columns.filter((column) => column.used).sort((one, other) => rank(one) - rank(other));
    const inputs = used.map((column, at) => inputFor(column, columns[rank(column)]?.overall, at));
    const { result, glance, place } = placer(opened, inputs);
    const choices = groups.map(({ id }, at) => [at, opened.segment(id).name]);
    const start = select(choices, groups.findIndex(({ id }) => id === opened.selected));
    start.onchange = () => {
      const row = sampleRow(opened, groups[start.value]);
      for (const { name, write } of inputs) write(row[name]);
      place();
    };
    start.onchange();
    let timer;
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(place, TYPING_PAUSE_MS);
    };
    return h("div.trial",
      card("A new customer, or any other row", "Change a value, and the answer follows. An empty field counts as missing.",
        form(".stack", place,
          field("Start from a typical member of", start),
          h("div.fields", { oninput }, inputs.map(({ element }) => element)),
          h("button.button.primary", "Place this row")),
        glance),
      result);
  });
}

function control(column, levels = [], listId) {
  const { type, distinct } = column;
  if (["text", "vector"].includes(type)) return [h("textarea", { rows: 3 })];
  if (type === "date") return [h("input", { type: hasTimes(column) ? "datetime-local" : "date", step: 1 })];
  if (type !== "category") return [h("input", { type: "number", step: "any" })];
  const values = levels.map(({ value }) => String(value));
  if (values.length === distinct) return [select(["", ...values].map((value) => [value, value]))];
  const common = h("datalist", { id: listId }, values.map((value) => h("option", { value })));
  return [h("input", { list: listId }), common];
}

function inputFor(column, overall, at) {
  const { name, type, min, max } = column;
  const isNumber = NUMERIC.includes(type);
  const [input, suggestions] = control(column, overall?.levels, `levels-${at}`);
  const range = type !== "category" && min !== null && [min, max].map((end) => measure(end, rangeOf(column))).join(" to ");
  const written = (value) => {
    if (type === "date") return `${value}T00:00:00`.slice(0, hasTimes(column) ? 19 : 10);
    return Array.isArray(value) ? JSON.stringify(value) : value;
  };
  return {
    name,
    element: [field(name, input, range), suggestions],
    read: () => (input.value === "" ? null : isNumber ? Number(input.value) : input.value),
    write: (value) => (input.value = value === null ? "" : written(value)),
  };
}

function placer(opened, inputs) {
  const answer = h("div.stack", { role: "status" }, h("div.skeleton"));
  const command = h("div");
  // On a phone the answer lies below the form, so its name is repeated in view.
  const glance = h("p.glance", { "aria-hidden": "true" });
  let latest;
  const place = async () => {
    const row = Object.fromEntries(inputs.map(({ name, read }) => [name, read()]));
    const body = (latest = { model_id: opened.model.model_id, explain: true, data: [row] });
    fill(command, commandBox("Predict with curl", predictCommand(body)));
    const shown = await call("POST", "predict", { body }).then((found) => verdict(opened, found), failure);
    if (body !== latest) return;
    fill(answer, shown);
    fill(glance, answer.querySelector("h2 .segment")?.cloneNode(true));
  };
  const result = h("section.card.stack.placed", { "aria-label": "Where the row belongs" },
    answer, h("details", h("summary", "The same with curl"), command));
  return { result, glance, place };
}

function verdict(opened, { labels: [id], confidence: [sure], outlier: [far], reasons: [reason], warnings: notices }) {
  const hasRival = typeof reason?.next === "number";
  return h("div.stack", { style: colourOf(id) },
    h("header", h("h3", "This row belongs to"), h("h2", opened.label(id))),
    id !== NOISE && sure !== null && h("div.sureness",
      h("span", "Confidence"), h("span.meter", { style: { "--share": sure } }), h("strong", percent(sure)),
      h("small", opened.model.algorithm === "gmm" ? "The chance that it belongs here." : "0% is on the border, and 100% at the heart of the segment.")),
    far && id !== NOISE && h("p.notice", "It lies further out than nearly all of this segment's members."),
    reason && h("p", reason.text),
    reason?.columns.length > 0 && h("table.reasons",
      h("thead", h("tr", ["Column", "This row", "Its segment", hasRival && "Next best"].map((title) => title && h("th", title)))),
      h("tbody", reason.columns.map(({ column, value, center, next_center, share }) => h("tr",
        h("th", { scope: "row" }, wrappable(column), h("span.meter", { style: { "--share": share } })),
        [value, center, ...(hasRival ? [next_center] : [])].map((one) => h("td", opened.brief(column, one))))))),
    hasRival && h("p.muted", "Next best: ", opened.label(reason.next)),
    warnings(notices, true));
}
