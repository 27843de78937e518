// Shows the view that the address names.

import { fill, h } from "./common/dom.js";
import { failure } from "./common/feedback.js";
import { offerToForgetKey } from "./common/key.js";
import { modelView } from "./model/view.js";
import { acceptDrops, homeView } from "./start/home.js";
import { libraryView } from "./start/library.js";
import { setupView } from "./start/setup.js";

const main = document.querySelector("main");
let visit = new AbortController();

function viewFor([section, id, tab], signal) {
  if (section === "columns") return setupView();
  if (section !== "models") return homeView();
  return id ? modelView(decodeURIComponent(id), tab, signal) : libraryView();
}

function deadEnd(error) {
  return h("section.narrow.stack",
    h("h1", "This cannot be opened"),
    failure(error, show),
    h("p", h("a", { href: "#/models" }, "See all models")));
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  fill(main, h("div.skeleton", { "aria-busy": "true" }));
  let view;
  try {
    view = await viewFor(location.hash.split("/").slice(1), signal);
  } catch (error) {
    view = deadEnd(error);
  }
  if (signal.aborted || !view) return;
  fill(main, view);
  scrollTo(0, 0);
  // A screen reader and the Tab key then start from the new view.
  const heading = main.querySelector("h1");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  document.title = `${heading.textContent} · Covey`;
}

addEventListener("hashchange", show);
acceptDrops();
offerToForgetKey();
show();
