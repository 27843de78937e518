// An open model, and what its tabs share: names, colours, and answers that are fetched once.

import { call } from "../common/api.js";
import { h, setStyle } from "../common/dom.js";
import { brief, rangeOf } from "../common/format.js";
import { fits, titleOf } from "../common/sources.js";

export const NOISE = -1;
const FIXED_AT_UPLOAD = ["encoding", "delimiter", "header", "sheet"];

export const colourOf = (id) => ({ "--colour": `var(--cluster${id}, var(--faint))` });

function once(fetch) {
  let answer;
  const forget = (error) => {
    answer = undefined;
    throw error;
  };
  return () => (answer ??= fetch().catch(forget));
}

function withoutBlanks(options) {
  const isBlank = (value) => value === null || (typeof value === "object" && !Object.keys(value).length);
  return Object.fromEntries(Object.entries(options).filter(([, value]) => !isBlank(value)));
}

/** Tells of `rename` and `select`. */
export class Opened extends EventTarget {
  static async load(name, signal) {
    const fit = fits.get(name);
    const model = fit?.model ?? (await call("GET", `models/${encodeURIComponent(name)}`, { signal }));
    // The fit's own answer serves once: names may change afterwards.
    delete fit?.model;
    const opened = new Opened(model, fit, signal);
    // Every tab needs its colours. One that needs more of it shows the error, if there is one.
    const profile = opened.profile().catch(() => null);
    // An updated or imported model has no rows, whatever its options say.
    if (!fit) opened.hasRows = (await profile)?.rows_stored ?? opened.hasRows;
    return opened;
  }

  constructor(model, fit, signal) {
    super();
    Object.assign(this, { model, fit, signal });
    this.path = `models/${model.model_id}`;
    this.title = titleOf(model.model_id) ?? model.aliases[0];
    this.hasRows = model.config.store_rows;
    this.selected = this.segments[0].id;
    this.root = h("div.model.stack");
  }

  get canRefit() {
    return Boolean(this.fit) || this.hasRows;
  }

  /** The clusters, and then the rows that are in none. */
  get segments() {
    const { clusters, n_noise: size, n_rows } = this.model;
    return size ? [...clusters, { id: NOISE, name: "In no segment", size, share: size / n_rows }] : clusters;
  }

  segment(id) {
    return this.segments.find((segment) => segment.id === id) ?? { id, name: "In no segment" };
  }

  get(part, query, accept) {
    return call("GET", `${this.path}/${part}`, { query, accept, signal: this.signal });
  }

  profile = once(() => this.#profile());

  /** A profile that holds this segment: the usual one has only the largest. */
  async profileWith(id) {
    const usual = await this.profile();
    if (usual.groups.some((group) => group.id === id)) return usual;
    return { ...usual, groups: [...usual.groups, ...(await this.#profile({ clusters: id })).groups] };
  }

  async #profile(query) {
    const profile = await this.get("profile", query);
    const groups = [...profile.clusters, ...(profile.noise ? [profile.noise] : [])];
    setStyle(this.root, Object.fromEntries(groups.map(({ id, color }) => [`--cluster${id}`, color])));
    return { ...profile, groups };
  }

  /** The table: the file if this tab has it, or else the rows that the model stored. */
  source = once(async () => {
    if (this.fit) return this.fit.source;
    // Asking only for a list that this algorithm lacks gives the rows with nothing added.
    const fields = this.model.algorithm === "gmm" ? "roles" : "probabilities";
    const query = { fields, keep_columns: this.everyColumn };
    return { name: this.title, file: await this.get("assignments", query, "application/vnd.apache.parquet") };
  });

  /** A row of the caller's own distances cannot be typed. */
  get takesTypedRows() {
    return this.model.config.metric !== "precomputed";
  }

  /** A value in a few words, as finely as its column needs. */
  brief(name, value) {
    return brief(value, rangeOf(this.model.columns.find((column) => column.name === name) ?? {}));
  }

  /** For `keep_columns`. The names of a wide table are too long for an address. */
  get everyColumn() {
    const names = this.model.columns.map((column) => column.name);
    return names.includes("*") ? names : ["*"];
  }

  /** The options that gave this model from its own file. */
  get options() {
    if (this.fit) return structuredClone(this.fit.options);
    const config = structuredClone(this.model.config);
    // An option that is left out would be taken from that other model.
    if (config.within || config.previous) return config;
    return withoutBlanks({ ...config, read: withoutBlanks(config.read), params: withoutBlanks(config.params) });
  }

  /** The same, to go with `source`. */
  get refitOptions() {
    const { options } = this;
    if (this.fit) return options;
    for (const name of FIXED_AT_UPLOAD) delete options.read?.[name];
    // That model may be gone, and its segments are no start for other columns or another k.
    delete options.previous;
    return options;
  }

  /** A segment's number, colour and name, as the charts have them. The name follows a rename. */
  label(id) {
    return h("span.segment", { style: colourOf(id) }, h("i.badge", { "data-id": id === NOISE ? "–" : id }), this.name(id));
  }

  name(id) {
    return h("bdi", { "data-name-of": id }, this.segment(id).name);
  }

  select(id) {
    this.selected = id;
    this.dispatchEvent(new Event("select"));
  }

  /** Null brings back the name that Covey gave. */
  async rename(id, name) {
    this.model = await call("PATCH", this.path, { body: { names: { [id]: name } } });
    for (const element of this.root.querySelectorAll("[data-name-of]")) {
      element.textContent = this.segment(Number(element.dataset.nameOf)).name;
    }
    this.dispatchEvent(new Event("rename"));
  }
}
