// How the file was read, and the way to have it read otherwise.

import { field, form, h, select } from "../common/dom.js";

const DETECT = ["", "Detect"];
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces" };
const DATE_ORDERS = { dmy: "day, month, year", mdy: "month, day, year", ymd: "year, month, day" };

function inWords({ format, delimiter, encoding, decimal, sheet, header }) {
  const parts = [
    format?.toUpperCase(),
    delimiter && `separated by ${DELIMITERS[delimiter] ?? delimiter}`,
    encoding?.toUpperCase(),
    decimal === "," && "decimal comma",
    sheet && `sheet ${sheet}`,
    header > 1 && `names on line ${header}`,
  ];
  return `Read as ${parts.filter(Boolean).join(", ")}`;
}

export function readingPanel(detected, given = {}, readAgain) {
  const text = (value, placeholder) => h("input", { value, placeholder });
  const choice = (labels, value) => select([DETECT, ...Object.entries(labels)], value);
  const header = given.header === false ? 0 : given.header;
  const inputs = {
    encoding: ["Encoding", text(given.encoding, detected?.encoding ?? "Detect")],
    delimiter: ["Separator", choice(DELIMITERS, given.delimiter)],
    decimal: ["Decimal mark", choice({ ".": "point: 1.5", ",": "comma: 1,5" }, given.decimal)],
    date_order: ["Dates", choice(DATE_ORDERS, given.date_order)],
    header: ["Line of the names (0 for none)", h("input", { type: "number", min: 0, value: header, placeholder: "Detect" })],
    sheet: ["Sheet", text(given.sheet, detected?.sheet ?? "For workbooks")],
    missing: ["Values that mean missing", text(given.missing?.join("; "), "-999; unknown")],
  };
  const submit = () => {
    const typed = Object.entries(inputs).map(([name, [, input]]) => [name, input.value]);
    const read = Object.fromEntries(typed.filter(([, value]) => value));
    if (read.header) read.header = Number(read.header) || false;
    if (read.missing) read.missing = read.missing.split(";").map((value) => value.trim());
    readAgain(read);
  };
  return h("details.card", { open: !detected },
    h("summary", detected ? inWords(detected) : "Tell Covey how to read it"),
    form(".stack", submit,
      h("div.fields", Object.values(inputs).map(([label, input]) => field(label, input))),
      h("button.button", "Read again")));
}
