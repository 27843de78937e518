// Waiting, warnings and errors.

import { button, dialog, fill, h } from "./dom.js";
import { capitalised, counted } from "./format.js";

export const wasCancelled = (error) => error.name === "AbortError";

/** The service marks the names of options with backticks. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));
}

export function failure(error, retry) {
  if (wasCancelled(error)) return null;
  // What has no status is the page's own fault, and belongs in the console too.
  if (error.status === undefined) reportError(error);
  const mayPass = ![400, 404, 409, 413, 422].includes(error.status);
  return h("div.notice.error", { role: "alert" },
    h("p", prose(error.message)),
    retry && mayPass && button("Try again", retry, ".small"));
}

export function warnings(notices, open = false) {
  if (!notices?.length) return null;
  const lines = notices.map(({ message }) => h("p", prose(message)));
  if (lines.length === 1) return h("div.notice", lines);
  return h("details.notice", { open }, h("summary", `${counted(lines.length, "thing")} to know`), lines);
}

/** A placeholder now, and what `make` resolves to later. */
export function later(make, placeholder = h("div.skeleton")) {
  const box = h("div.stack");
  const attempt = async () => {
    fill(box, placeholder).ariaBusy = true;
    try {
      fill(box, await make());
    } catch (error) {
      fill(box, failure(error, attempt));
    }
    box.ariaBusy = false;
  };
  attempt();
  return box;
}

let toastTimer;

export function toast(text) {
  const box = fill(document.getElementById("toast"), h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), 4000);
}

export function progressBar() {
  const bar = h("progress", { "aria-label": "Progress" });
  const words = h("p.muted", { role: "status" }, "Starting");
  const report = (stage, share) => {
    const text = capitalised(stage);
    if (words.textContent !== text) words.textContent = text;
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
  };
  return { element: h("div.progress", bar, words), report };
}

/** Runs `work({ signal, report })` behind a progress bar with Cancel, and shows any error. */
export async function withProgress(title, work) {
  const control = new AbortController();
  const { element, report } = progressBar();
  const box = dialog(title, element, h("footer", button("Cancel", () => box.close())));
  box.addEventListener("close", () => control.abort());
  try {
    await work({ signal: control.signal, report });
    box.close();
  } catch (error) {
    box.close();
    if (wasCancelled(error)) toast("Cancelled.");
    else showError(error);
  }
}

export function showError(error) {
  const close = button("Close", () => box.close());
  const box = dialog("That did not work", failure(error), h("footer", close));
}
