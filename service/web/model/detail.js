// One segment: its name, what sets it apart, its rule and its members.

import { button, fill, form, h, table } from "../common/dom.js";
import { failure, later, toast } from "../common/feedback.js";
import { cell, counted, percent } from "../common/format.js";
import { colourOf, NOISE } from "./opened.js";
import { traits } from "./traits.js";

const MEMBER_COLUMNS = 30;
const SENTENCE_LETTERS = 30;

export function segmentDetail(opened, id) {
  const { size, share } = opened.segment(id);
  const summary = h("p.muted", `${counted(size, "row")} · ${percent(share)} of rows`);
  const body = later(async () => {
    const profile = await opened.profileWith(id);
    const group = profile.groups.find((other) => other.id === id);
    summary.textContent = `${counted(size, "row")} · ${group.summary}`;
    return h("div.sections", { style: colourOf(id) },
      rule(group.rule),
      traits(profile, group),
      members("Typical members", group.typical, profile.columns),
      members("Unusual members", group.extreme, profile.columns),
      !profile.rows_stored &&
        h("p.muted", "This model kept no rows, so it has averages but no map, rules or members."));
  });
  return [h("header", nameLine(opened, id), summary), body];
}

function nameLine(opened, id) {
  const line = h("div.name");
  const rename = button("Rename", () => edit(), ".small");
  const show = () => fill(line, h("h2", opened.label(id)), id !== NOISE && rename);
  const finish = () => {
    show();
    rename.focus();
  };
  const edit = () => {
    const input = h("input", {
      value: opened.segment(id).name,
      placeholder: "Leave it empty for Covey's own name",
      "aria-label": "Name of the segment",
      onkeydown: (event) => event.key === "Escape" && finish(),
    });
    const complaint = h("div.complaint");
    const save = async () => {
      try {
        await opened.rename(id, input.value.trim() || null);
        finish();
        toast("Renamed. Predictions now return this name.");
      } catch (error) {
        fill(complaint, failure(error));
      }
    };
    fill(line, form(".row", save, input, h("button.button.primary", "Save"), button("Cancel", finish), complaint));
    input.focus();
    input.select();
  };
  return show();
}

function rule(found) {
  if (!found) return null;
  return h("section.rule",
    h("h3", "Rule of thumb"),
    h("p.text", found.text.split(/( and )/).map((part, at) => (at % 2 ? part : h("b", part)))),
    h("p.muted",
      "It finds ", h("strong", percent(found.coverage)), " of this segment, and ",
      h("strong", percent(found.precision)), " of the rows that it finds belong here."));
}

const memberCell = (text) => h("td", text.length > SENTENCE_LETTERS ? h("div.passage", text) : text);

function members(title, rows, columns) {
  if (!rows.length) return null;
  const names = columns
    .toSorted((one, other) => other.used - one.used)
    .map(({ name }) => name)
    .filter((name) => Object.hasOwn(rows[0].values, name))
    .slice(0, MEMBER_COLUMNS);
  const line = ({ id, index, values }) => h("tr",
    h("th", { scope: "row" }, id ?? `Row ${index + 1}`),
    names.map((name) => memberCell(cell(values[name]))));
  return h("section", h("h3", title), table(title, ["Member", ...names], rows.map(line)));
}
