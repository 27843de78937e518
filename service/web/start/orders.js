// Order lines are not customers: the offer to sum them up by recency, frequency and amount.

import { field, form, h, select } from "../common/dom.js";

// For each role: its label, the types that can play it, and names that suggest it.
const NAMING = ["id", "category", "number", "text"];
const ROLES = {
  customer: ["Customer", NAMING, /customer|client|kunde|user|member|buyer|客户|用户/i],
  date: ["Date of the order", ["date"], /./],
  order: ["Order (optional)", NAMING, /order|invoice|transaction|receipt|订单/i],
  quantity: ["Quantity (optional)", ["number", "category"], /quantity|qty|units|数量/i],
  price: ["Price, or the line's total", ["number"], /price|amount|total|revenue|sales|单价|金额/i],
};

/** Null for a table without dates, which cannot be orders. */
export function ordersPanel(columns, sumUp) {
  if (!columns.some(({ type }) => type === "date")) return null;
  const inputs = {};
  for (const [role, [label, types, suggests]] of Object.entries(ROLES)) {
    const names = columns.filter(({ type }) => types.includes(type)).map(({ name }) => name);
    const choices = [["", "None"], ...names.map((name) => [name, name])];
    const guess = names.find((name) => suggests.test(name));
    inputs[role] = select(choices, guess, { required: !label.includes("optional") });
  }
  const submit = () => {
    const { quantity, price, ...rest } = Object.fromEntries(
      Object.entries(inputs).map(([role, input]) => [role, input.value || undefined]));
    sumUp(quantity ? { ...rest, quantity, price } : { ...rest, amount: price });
  };
  const likely = ["customer", "order", "price"].every((role) => inputs[role].value);
  return h("details.card", { open: likely },
    h("summary", likely ? "These rows look like orders" : "Are these rows orders?"),
    form(".stack", submit,
      h("p", "To segment customers, first sum the orders up: how recently each one bought, how often, and for how much."),
      h("div.fields", Object.entries(inputs).map(([role, input]) => field(ROLES[role][0], input))),
      h(likely ? "button.button.primary" : "button.button", "Make one row for each customer")));
}
