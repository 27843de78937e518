// A segment beside the whole table, column by column.

import { firstFew, h, wrappable } from "../common/dom.js";
import { cell, measure, percent, position, rangeOf } from "../common/format.js";

const CLEAR_GAP = 0.25;

const usualShare = ({ share, lift }) => (lift ? share / lift : share);
const excess = (level) => level.share - usualShare(level);
const gapOf = (level) => excess(level) / Math.sqrt(Math.max(usualShare(level) * (1 - usualShare(level)), 0.05));

export const statsOf = (group, name) => (Object.hasOwn(group.columns, name) ? group.columns[name] : {});
export const columnName = ({ name, used }) => [wrappable(name), !used && h("small", "not used to group")];
export const spreadOf = ({ overall }) => position(overall.q3) - position(overall.q1) || rangeOf(overall);

/** The levels that are commoner in the segment than in the table, the most telling first. */
export function tellingLevels(levels) {
  const ranked = levels.toSorted((one, other) => excess(other) - excess(one));
  return ranked.filter((level, at) => at === 0 || excess(level) > 0.02);
}

/** In standard deviations of the table, so that numbers and categories rank together. */
export function oddness({ difference, levels, terms }) {
  if (!(levels ?? terms)?.length) return Math.abs(difference ?? 0);
  return Math.max(...(levels ?? terms).map(gapOf));
}

export function traits({ columns, groups, rows_stored }, group) {
  const ranked = columns
    .map((column) => ({ column, stats: statsOf(group, column.name) }))
    .filter(({ stats }) => ["mean", "mode", "terms"].some((key) => key in stats))
    .sort((one, other) => oddness(other.stats) - oddness(one.stats));
  if (!ranked.length) return null;
  const row = ({ column, stats }) => h("li",
    h("span.column", columnName(column)),
    comparison(column, stats, groups));
  return h("section.stack",
    h("div.row.spread",
      h("h3", groups.length > 1 ? "What sets it apart" : "Its columns"),
      h("p.legend", h("span.own", "This segment"), h("span.all", "All rows"))),
    firstFew(ranked, 7, "columns", (few) => h("ul.traits", few.map(row))),
    rows_stored && ranked.some(({ stats }) => "q1" in stats) &&
      h("small", "A dot is the average, and its band holds the middle half of the rows."));
}

function comparison(column, stats, groups) {
  if (stats.terms?.length) return h("div.terms", stats.terms.slice(0, 10).map(term));
  if (stats.levels?.length) return tellingLevels(stats.levels).slice(0, 3).map(level);
  if ("mode" in stats || !("mean" in stats)) return h("span.terms", stats.mode !== undefined && `Mostly ${cell(stats.mode)}`);
  const shown = (value) => measure(value, spreadOf(column));
  const scale = scaleOf(column, groups);
  const title = "q1" in stats && `Median ${shown(stats.median)}, middle half ${shown(stats.q1)} to ${shown(stats.q3)}`;
  return [
    h("div.range", { title, role: title && "img" }, band(".own", stats, scale), band(".all", column.overall, scale)),
    versus(shown(stats.mean), shown(column.overall.mean), stats.difference),
  ];
}

/** One scale for every segment. It spans their quartiles, since extremes would flatten them. */
export function scaleOf({ name, overall }, groups) {
  const marks = [overall, ...groups.map((group) => statsOf(group, name))]
    .flatMap(({ q1, q3, mean }) => [q1, q3, mean].map(position))
    .filter(Number.isFinite);
  // Averages alone would stretch the least difference from end to end.
  if (!("q1" in overall) && typeof overall.mean === "number") marks.push(0);
  const [low, high] = [Math.min(...marks), Math.max(...marks)];
  return (value) => (high > low ? (position(value) - low) / (high - low) : 0.5);
}

export function band(look, { mean, q1 = mean, q3 = mean }, scale) {
  if (mean === undefined) return null;
  return h(`span.band${look}`, { style: { "--from": scale(q1), "--to": scale(q3), "--at": scale(mean) } });
}

function versus(own, usual, gap) {
  const direction = Math.abs(gap) >= CLEAR_GAP ? (gap > 0 ? ".up" : ".down") : "";
  return h(`span.versus${direction}`, h("strong", own), " ", h("span.muted", `vs ${usual}`));
}

function level(found) {
  const bar = (look, share) => h(`span.meter${look}`, { style: { "--share": share } });
  return [
    h("div.level", h("span", cell(found.value)), h("div", bar(".own", found.share), bar(".all", usualShare(found)))),
    versus(percent(found.share), percent(usualShare(found)), gapOf(found)),
  ];
}

function term(found) {
  const title = `In ${percent(found.share)} of this segment, and ${percent(usualShare(found))} of all rows`;
  return h("span.tag", { title }, found.value);
}
