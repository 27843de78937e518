// The API key, kept until the tab closes.

import { button, dialog, field, form, h } from "./dom.js";

const ITEM = "covey-key";
const forget = document.getElementById("forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(ITEM);

export function offerToForgetKey() {
  forget.hidden = !currentKey();
  forget.onclick = () => {
    sessionStorage.removeItem(ITEM);
    location.reload();
  };
}

/** Whether a key was given. Calls that are refused together share one question. */
export function askForKey(complaint) {
  asking ??= ask(complaint).finally(() => (asking = null));
  return asking;
}

function ask(complaint) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[ -~]+",
    title: "A key has only plain letters, digits and punctuation.",
  });
  const use = () => {
    sessionStorage.setItem(ITEM, input.value.trim());
    offerToForgetKey();
    box.close("given");
  };
  const box = dialog("This Covey needs a key",
    form(".stack", use,
      complaint && h("p.notice.error", { role: "alert" }, complaint),
      field("API key", input, "Whoever runs this Covey has it. It is kept until you close this tab."),
      h("footer", button("Not now", () => box.close()), h("button.button.primary", "Continue"))));
  return new Promise((resolve) => {
    box.addEventListener("close", () => resolve(box.returnValue === "given"));
  });
}
