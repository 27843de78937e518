// Every segment side by side, with the columns that separate them most on top.

import { card, firstFew, h, table } from "../common/dom.js";
import { later } from "../common/feedback.js";
import { cell, measure, percent } from "../common/format.js";
import { oddness, spreadOf, statsOf, tellingLevels } from "./traits.js";

const FULL_SHADE_DEVIATIONS = 2;

export function compareTab(opened) {
  const lead = "Averages and telling values. Orange is above the whole table, and blue below. The columns that separate the segments most come first.";
  return card("Side by side", lead, later(async () => {
    const { columns, groups } = await opened.profile();
    const headings = [
      "Column",
      ...groups.map(({ id, share }) => [opened.label(id), h("small", `${percent(share)} of rows`)]),
      "All rows",
    ];
    const grid = (few) => table("Segments side by side", headings, few.map((column) => row(column, groups)));
    return h("div.compare.stack", firstFew(columns, 30, "columns", grid));
  }));
}

function row(column, groups) {
  const { name, used, separation, overall } = column;
  return h("tr",
    h("th", { scope: "row" }, name, !used && h("small", "not used to group"),
      separation !== null && h("span.meter", {
        style: { "--share": separation },
        role: "img",
        title: `Separation ${percent(separation)}`,
      })),
    groups.map((group) => shaded(column, statsOf(group, name))),
    h("td.muted", summary(column, overall, overall.levels?.[0])));
}

function shaded(column, stats) {
  const level = stats.levels && tellingLevels(stats.levels)[0];
  const below = !level && stats.difference < 0;
  const depth = stats.terms ? 0 : Math.min(1, oddness(stats) / FULL_SHADE_DEVIATIONS);
  return h(below ? "td.below" : "td.above", { style: { "--depth": depth } }, summary(column, stats, level));
}

function summary(column, stats, level) {
  if (stats.terms) return stats.terms.slice(0, 4).map(({ value }) => value).join(", ");
  if (level) return [h("div.cell", cell(level.value)), h("small", percent(level.share))];
  return "mode" in stats ? cell(stats.mode) : measure(stats.mean, spreadOf(column));
}
