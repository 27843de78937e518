// Earlier models.

import { call } from "../common/api.js";
import { button, dialog, h } from "../common/dom.js";
import { later, showError, toast } from "../common/feedback.js";
import { algorithmName, counted, moment } from "../common/format.js";
import { deleteModel, titleOf } from "../common/sources.js";

export function libraryView() {
  const none = h("p.card.muted", "There are no models yet. ", h("a", { href: "#/" }, "Start with a file."));
  return h("section.narrow.stack", h("h1", "Models"), later(async () => (await listing(30, true)) ?? none));
}

export function recentModels() {
  const heading = h("div.row.spread", h("h2", "Earlier models"), h("a", { href: "#/models" }, "See all"));
  return later(async () => {
    const list = await listing(4, false);
    return list && [heading, list];
  }, null);
}

async function listing(limit, pages) {
  const page = (cursor) => call("GET", "models", { query: { limit, cursor } });
  const [first, aliases] = await Promise.all([page(), call("GET", "aliases", { query: { limit: 1000 } })]);
  if (!first.items.length) return null;
  const list = h("ul.library.card");
  const more = button("Show older models", () => {
    more.disabled = true;
    page(cursor).then(add, showError).finally(() => (more.disabled = false));
  });
  let cursor;
  const add = ({ items, next }) => {
    list.append(...items.map((model) => entry(model, aliases.items)));
    cursor = next;
    more.hidden = !(pages && next);
  };
  add(first);
  return [list, more];
}

function entry(model, aliases) {
  const id = model.model_id;
  const title = titleOf(id) ?? id;
  const names = aliases.filter((alias) => alias.model_id === id).map(({ name }) => h("span.tag", name));
  const facts = [counted(model.k, "segment"), counted(model.n_rows, "row"), algorithmName(model.algorithm)];
  const item = h("li",
    h("a", { href: `#/models/${id}` },
      h("span", h("strong", title), names),
      h("span.muted", facts.join(" · "))),
    h("time.muted", { datetime: model.created_at }, moment(model.created_at)),
    button("Delete", () => confirmDeleting(id, title, item), ".small.quiet", { "aria-label": `Delete ${title}` }));
  return item;
}

function confirmDeleting(id, title, item) {
  const remove = async () => {
    box.close();
    await deleteModel(id);
    (item.nextElementSibling ?? item.previousElementSibling)?.querySelector("a").focus();
    item.remove();
    toast("The model is deleted.");
  };
  const box = dialog("Delete this model?",
    h("p", "The model of ", h("strong", title), " and its stored rows will be gone for good."),
    h("footer", button("Keep it", () => box.close()), button("Delete", () => remove().catch(showError), ".danger")));
}
