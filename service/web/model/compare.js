// Every segment side by side, with the columns that separate them most on top.

import { card, firstFew, h, table } from "../common/dom.js";
import { later } from "../common/feedback.js";
import { brief, cell, measure, percent } from "../common/format.js";
import { band, columnName, oddness, scaleOf, spreadOf, statsOf, tellingLevels } from "./traits.js";

const FIRST_CELLS = 800;
const FULL_SHADE_DEVIATIONS = 2;

export function compareTab(opened) {
  const lead = "Each segment's average, or its most telling value. Orange is above the whole table, and purple below. The columns that separate the segments most come first.";
  return card("Side by side", lead, later(async () => {
    const { columns, groups } = await opened.profile();
    const headings = [
      "Column",
      ...groups.map(({ id, share }) => [opened.label(id), h("small", percent(share))]),
      "All rows",
    ];
    const grid = (few) => table("Segments side by side", headings, few.map((column) => row(column, groups)));
    const rows = Math.min(30, Math.ceil(FIRST_CELLS / groups.length));
    return h("div.compare.stack", { style: { "--count": groups.length + 1 } },
      h("ul.key", groups.map(({ id }) => h("li", opened.label(id)))),
      firstFew(columns, rows, "columns", grid),
      groups.length < opened.segments.length && h("small", `These are the largest ${groups.length} segments.`));
  }));
}

function row(column, groups) {
  const { name, separation, overall } = column;
  const scale = scaleOf(column, groups);
  const strength = separation !== null && h("small", `separates ${percent(separation)}`);
  const own = (group) => {
    const stats = statsOf(group, name);
    const level = stats.levels && tellingLevels(stats.levels)[0];
    const depth = stats.terms ? 0 : Math.min(1, oddness(stats) / FULL_SHADE_DEVIATIONS);
    return h(!level && stats.difference < 0 ? "td.below" : "td.above", { style: { "--depth": depth } },
      summary(column, stats, level, scale));
  };
  return h("tr",
    h("th", { scope: "row" }, columnName(column), strength),
    groups.map(own),
    h("td.muted.all", summary(column, overall, overall.levels?.[0], scale)));
}

function summary(column, stats, level, scale) {
  if (stats.terms) return brief(stats.terms.map(({ value }) => value));
  if (level) return [h("div.cell", cell(level.value)), h("small", percent(level.share))];
  if ("mode" in stats) return cell(stats.mode);
  return [measure(stats.mean, spreadOf(column)), h("div.range", band("", stats, scale))];
}
