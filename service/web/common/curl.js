// Calls as commands for a POSIX shell. The key itself is never written into one.

import { address } from "./api.js";
import { button, h } from "./dom.js";
import { toast } from "./feedback.js";
import { currentKey } from "./key.js";

const quoted = (word) => (/^[\w@=:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Each of `flags` is a flag and its value. */
export function curl(path, query, ...flags) {
  const key = currentKey() ? ['-H "Authorization: Bearer $COVEY_API_KEY"'] : [];
  const given = flags.map(([flag, value]) => `${flag} ${quoted(value)}`);
  return [`curl -sS ${quoted(address(path, query))}`, ...key, ...given].join(" \\\n  ");
}

// In -F, curl has its own syntax: commas and semicolons split a name, and "-" is its input.
function fileField(name) {
  return /^\w[\w.-]*$/.test(name) ? `file=@${name}` : `file=@"./${name.replace(/["\\]/g, "\\$&")}"`;
}

export function fitCommand({ url, file }, options) {
  const config = Object.keys(options).length ? [["--form-string", `config=${JSON.stringify(options)}`]] : [];
  const command = curl("fit", {}, ["-F", url ? "file=@-" : fileField(file?.name ?? "table.csv")], ...config);
  return url ? `curl -sS ${quoted(address(url))} |\n${command}` : command;
}

export function predictCommand(request) {
  return curl("predict", {}, ["-H", "Content-Type: application/json"], ["--data-raw", JSON.stringify(request)]);
}

export function commandBox(label, command) {
  const text = h("pre", { tabindex: 0, role: "region", "aria-label": label }, command);
  const copy = async () => {
    getSelection().selectAllChildren(text);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    toast(copied || document.execCommand("copy") ? "Copied." : "Selected: press Ctrl+C to copy.");
  };
  return h("div.command", text, button("Copy", copy, ".small", { "aria-label": `Copy: ${label}` }));
}
