// The table's columns: what each is taken for, and whether it counts.

import { button, card, fill, firstFew, h, select } from "../common/dom.js";
import { prose } from "../common/feedback.js";
import { counted, measure, percent, rangeOf, whole } from "../common/format.js";

const TYPES = Object.entries({
  number: "Number",
  category: "Category",
  date: "Date",
  text: "Text",
  id: "Identifier",
  latitude: "Latitude",
  longitude: "Longitude",
  vector: "Vector",
});
const MANY_COLUMNS = 12;

/** Edits `table.columns` and the fit's `options` in place. */
export function columnsCard({ columns, n_rows }, options, changed) {
  const commit = () => {
    options.features = columns.filter((column) => column.used).map((column) => column.name);
    delete options.ignore;
    if (options.features.includes(options.id_column)) delete options.id_column;
    changed();
  };
  const retype = (column, type) => {
    options.column_types = { ...options.column_types, [column.name]: type };
    column.used = type !== "id" && (column.used || column.type === "id");
    column.type = type;
  };
  const search = h("input", { type: "search", placeholder: "Find a column", "aria-label": "Find a column" });
  const matching = () => columns.filter(({ name }) => name.toLowerCase().includes(search.value.toLowerCase()));
  const list = h("div.stack");
  const row = (column) => columnRow(column, n_rows, retype, commit);
  const draw = () => fill(list, matching().length
    ? firstFew(matching(), 60, "columns", (few) => h("ul.columns", few.map(row)))
    : h("p.muted", "No column has that name."));
  const tickAll = (used) => () => {
    for (const column of matching()) column.used = used && column.type !== "id";
    commit();
    draw();
  };
  search.oninput = draw;
  draw();
  return card("Columns", "Segments are formed from the ticked columns. The others still describe them.",
    columns.length > MANY_COLUMNS &&
      h("div.row.tools", search, button("Tick all", tickAll(true)), button("Tick none", tickAll(false))),
    list);
}

function columnRow(column, rows, retype, commit) {
  const tick = h("input", { type: "checkbox" });
  const type = select(TYPES, column.type, { "aria-label": `Type of ${column.name}` });
  const reason = h("small", column.reason && prose(plainReason(column.reason)));
  const draw = () => {
    tick.checked = reason.hidden = column.used;
    tick.disabled = column.type === "id";
  };
  tick.onchange = () => {
    column.used = tick.checked;
    draw();
    commit();
  };
  type.onchange = () => {
    retype(column, type.value);
    draw();
    commit();
  };
  draw();
  const gaps = column.missing > 0 &&
    h("span.tag.warm", { title: percent(column.missing / rows) }, `${whole(column.missing)} missing`);
  return h("li",
    h("label", tick, h("strong", column.name)),
    type,
    h("div.contents", h("span", contents(column), gaps), reason));
}

function contents({ distinct, min, max, mean }) {
  if (distinct) return counted(distinct, "value");
  if (min === null) return null;
  if (min === max) return `Always ${measure(min)}`;
  const shown = (value) => measure(value, rangeOf({ min, max }));
  return [`${shown(min)} to ${shown(max)}`, mean !== null && h("span.muted", `average ${shown(mean)}`)];
}

/** Here a tick does what `features` and `ignore` do in a call. */
function plainReason(reason) {
  return reason
    .replace(/Name it in `features` to use it.*/, "Tick it to use it.")
    .replace(/^(Not among the `features`|Named in `ignore`)\.$/, "Left out by choice.");
}
