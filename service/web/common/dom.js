// Building elements. A string only ever becomes a text node, so no name or cell can be markup.

const isAttributes = (value) => value?.constructor === Object;
const isShown = (child) => child !== null && child !== undefined && child !== false;

/** `h("p.note", { title: "Optional" }, "text", child)`. Null and false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = isAttributes(children[0]) ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") setStyle(element, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

export function button(label, onclick, look = "", attributes = {}) {
  return h(`button.button${look}`, { type: "button", onclick, ...attributes }, label);
}

export function form(look, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${look}`, { onsubmit }, children);
}

/** `choices` are pairs of a value and its label. */
export function select(choices, chosen, attributes = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, choices.map(option));
}

export function field(label, control, hint) {
  return h("div.field", h("label", h("span", label), control), hint && h("small", hint));
}

export function card(title, lead, ...children) {
  return h("section.card.stack", h("header", h("h2", title), lead && h("p.muted", lead)), children);
}

/** A column's name, which may wrap between the words of `NumWebVisits` or `num_web_visits`. */
export function wrappable(name) {
  return name.split(/(?<=[_.])|(?<=\p{Ll})(?=\p{Lu})/u).map((word, at) => [at > 0 && h("wbr"), word]);
}

/** A table that scrolls sideways by itself, by keyboard too. */
export function table(label, headings, rows) {
  return h("div.scroller", { tabindex: 0, role: "region", "aria-label": label },
    h("table",
      h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))),
      h("tbody", rows)));
}

/** `draw` gets the first few items, and more of them on request. */
export function firstFew(items, count, noun, draw) {
  const box = h("div.few");
  const more = button("", () => {
    show(4 * count);
    if (more.hidden) box.focus({ preventScroll: true });
  }, ".small");
  const show = (wanted) => {
    count = items.length <= wanted + 2 ? items.length : wanted;
    fill(box, draw(items.slice(0, count)));
    more.textContent = `Show more ${noun} (${items.length - count})`;
    more.hidden = count === items.length;
  };
  box.tabIndex = -1;
  show(count);
  return [box, more];
}

/** Arrow keys, Home and End choose among a group's buttons, of which one is a tab stop. */
export function chooseByArrows(group) {
  group.addEventListener("keydown", (event) => {
    const items = [...group.children];
    const at = items.indexOf(event.target);
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const to = step ? (at + step) % items.length : { Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    items.at(to).focus();
    items.at(to).click();
  });
  return group;
}

export function markChosen(group, chosen) {
  for (const item of group.children) {
    item.ariaSelected = item === chosen;
    item.tabIndex = item === chosen ? 0 : -1;
  }
}

/** An open modal dialog, which leaves the page when it closes. */
export function dialog(title, ...children) {
  const box = h("dialog.stack", { "aria-label": title }, h("h2", title), children);
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}

export function go(path) {
  if (location.hash === `#${path}`) dispatchEvent(new Event("hashchange"));
  else location.hash = path;
}

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
