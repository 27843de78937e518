// Why there are this many segments, and the way to try another number.

import { button, card, field, form, h } from "../common/dom.js";
import { later, progressBar, prose, withProgress } from "../common/feedback.js";
import { algorithmName, counted, takesK } from "../common/format.js";
import { runJob } from "../common/jobs.js";
import { withTable } from "../common/sources.js";
import { runFit } from "../start/setup.js";
import { chartCards } from "./charts.js";

const STRUCTURES = {
  strong: ["Clear groups", "The segments stand well apart."],
  weak: ["Overlapping groups", "The segments shade into each other, as they do in most tables of people."],
  none: ["No natural groups", "The segments are useful cuts of one cloud, so choose the number that suits you."],
};
const DENSITY_SETTINGS = {
  dbscan: { eps: "Reach (eps)", min_samples: "Rows within reach" },
  hdbscan: { min_cluster_size: "Smallest segment" },
};

export function whyTab(opened) {
  const { algorithm, details } = opened.model;
  return [
    details.choice?.runners_up && card(`Why ${algorithmName(algorithm)}`, prose(details.choice.reason)),
    takesK(algorithm) ? byNumber(opened) : byDensity(opened),
    chartCards(opened, [takesK(algorithm) ? "elbow" : "k-distance", "silhouette"]),
  ];
}

function refit(opened, changes) {
  const options = { ...opened.refitOptions, algorithm: opened.model.algorithm, ...changes };
  return withProgress("Finding segments", async (watch) => runFit(await opened.source(), options, watch));
}

function byNumber(opened) {
  if (!opened.canRefit) {
    return card("How many segments?", "This model kept no rows. Open its file again to compare other numbers.");
  }
  const { element, report } = progressBar();
  const k = h("input", { type: "number", min: 1, max: 10_000, required: true });
  return card("How many segments?", null,
    later(async () => advice(opened, await compareNumbers(opened, report)), element),
    form(".row.another", () => refit(opened, { k: Number(k.value) }),
      field("Another number", k), h("button.button", "Run again")));
}

async function compareNumbers(opened, report) {
  const options = { ...opened.refitOptions, algorithm: opened.model.algorithm, k: "auto" };
  const watch = { signal: opened.signal, report };
  return withTable(await opened.source(), options, watch, (body) => runJob("select-k", body, watch));
}

function advice(opened, { recommended_k: best, structure, reason, alternatives, scores }) {
  const [verdict, meaning] = STRUCTURES[structure];
  const { k } = opened.model;
  const others = [...new Set([best, ...alternatives])].filter((other) => other !== k);
  return h("div.advice",
    h("div.stack",
      h("p.verdict", `Covey recommends ${counted(best, "segment")}`, best !== k && h("span.muted", `; this model has ${k}`)),
      h("p", prose(reason)),
      h("p", h(`span.tag.${structure}`, verdict), " ", meaning),
      h("div.row", others.map((other) => button(`Try ${other}`, () => refit(opened, { k: other }))))),
    scoreBars(opened, scores.filter(({ silhouette }) => typeof silhouette === "number"), best));
}

function scoreBars(opened, scores, best) {
  const highest = Math.max(0.01, ...scores.map(({ silhouette }) => silhouette));
  const bar = ({ k, silhouette }) => h("button", {
    "aria-label": `Run again with ${k}: silhouette ${silhouette.toFixed(2)}`,
    "aria-current": k === opened.model.k && "true",
    style: { "--share": Math.max(0, silhouette) / highest },
    onclick: () => refit(opened, { k }),
  }, h("small", silhouette.toFixed(2)), h("span.bar"), h("strong", k === best ? `${k}★` : k));
  return scores.length > 0 && h("figure",
    h("div.bars", scores.map(bar)),
    h("figcaption.muted", "How well each number separates the rows (silhouette, up to 1). The recommendation ★ also weighs stability and size. Choose a bar to run again."));
}

function byDensity(opened) {
  const { algorithm, config, k, n_noise } = opened.model;
  const lead = `${algorithmName(algorithm)} takes no number of segments. It found ${counted(k, "dense group")}, and left ${counted(n_noise, "row")} out. Lower settings tend to find more and smaller groups.`;
  const inputs = Object.entries(DENSITY_SETTINGS[algorithm]).map(([name, label]) => {
    const value = Number(Number(config.params[name]).toPrecision(4)) || null;
    return { name, label, input: h("input", { type: "number", min: 0, step: "any", value, placeholder: "Automatic" }) };
  });
  const run = () => {
    const params = { ...opened.refitOptions.params };
    for (const { name, input } of inputs) params[name] = input.value ? Number(input.value) : undefined;
    refit(opened, { params, k: "auto" });
  };
  return card("How many segments?", lead,
    opened.canRefit && form(".row.another", run,
      inputs.map(({ label, input }) => field(label, input)), h("button.button", "Run again")));
}
