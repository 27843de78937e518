// Calls as commands for a POSIX shell. The key itself is never written into one.

import { address } from "./api.js";
import { button, h } from "./dom.js";
import { toast } from "./feedback.js";
import { currentKey } from "./key.js";

const quoted = (word) => (/^[\w@=:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const json = (value) => JSON.stringify(value);
const jsonBody = (value) => [["-H", "Content-Type: application/json"], ["--data-raw", json(value)]];

/** `target` is already quoted. Each of `flags` is a flag and its value. */
function command(target, flags) {
  const key = currentKey() ? ['-H "Authorization: Bearer $COVEY_API_KEY"'] : [];
  const given = flags.map(([flag, value]) => `${flag} ${quoted(value)}`);
  return [`curl -sS ${target}`, ...key, ...given].join(" \\\n  ");
}

export const curl = (path, query, ...flags) => command(quoted(address(path, query)), flags);
export const predictCommand = (request) => curl("predict", {}, ...jsonBody(request));

// In -F, curl has its own syntax: commas and semicolons split a name, and "-" is its input.
function fileField(name) {
  return /^\w[\w.-]*$/.test(name) ? `file=@${name}` : `file=@"./${name.replace(/["\\]/g, "\\$&")}"`;
}

const configField = (options) => (json(options) === "{}" ? [] : [["--form-string", `config=${json(options)}`]]);

function upload(path, { url, file }, options) {
  const table = ["-F", url ? "file=@-" : fileField(file?.name ?? "table.csv")];
  return (url ? `curl -sS ${quoted(address(url))} |\n` : "") + curl(path, {}, table, ...configField(options));
}

export function fitCommand(source, options) {
  if (!source.rfm) return upload("fit", source, options);
  const { read, ...rest } = options;
  const datasets = quoted(address("datasets/"));
  const idFrom = (call) => `$(${call} | cut -d'"' -f4)`;
  return [
    `orders=${idFrom(upload("datasets", source, { read }))}`,
    `customers=${idFrom(command(`${datasets}"$orders"/rfm`, jsonBody(source.rfm)))}`,
    command(`${quoted(address("fit?dataset_id="))}"$customers"`, jsonBody(rest)),
    command(`-X DELETE ${datasets}"$orders" ${datasets}"$customers"`, []),
  ].join("\n");
}

export function commandBox(label, script) {
  const text = h("pre", { tabindex: 0, role: "region", "aria-label": label }, script);
  const copy = async () => {
    getSelection().selectAllChildren(text);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const copied = await navigator.clipboard?.writeText(script).then(() => true, () => false);
    toast(copied || document.execCommand("copy") ? "Copied." : "Selected: press Ctrl+C to copy.");
  };
  return h("div.command", text, button("Copy", copy, ".small", { "aria-label": `Copy: ${label}` }));
}
