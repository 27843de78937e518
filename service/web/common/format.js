// Numbers and names in words.

export const ALGORITHMS = {
  kmeans: "k-means",
  auto: "Let Covey choose",
  gmm: "Gaussian mixture",
  hdbscan: "HDBSCAN",
  dbscan: "DBSCAN",
  agglomerative: "Hierarchical",
  kmedoids: "k-medoids",
  bisecting_kmeans: "Bisecting k-means",
  minibatch_kmeans: "Mini-batch k-means",
  dbscan_kmeans: "DBSCAN, then k-means",
  subspace_kmeans: "Subspace k-means",
};

export const NUMERIC = ["number", "latitude", "longitude"];
const WEEK_MS = 7 * 86_400_000;

export const algorithmName = (algorithm) => ALGORITHMS[algorithm] ?? algorithm;
export const takesK = (algorithm) => !["dbscan", "hdbscan"].includes(algorithm);
export const whole = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  const nearAnEnd = share < 0.01 || share > 0.99;
  // Halves go to the even side, as in the service's own sentences.
  const digits = { maximumFractionDigits: nearAnEnd ? 1 : 0, roundingMode: "halfEven" };
  return `${(100 * share).toLocaleString("en", digits)}%`;
}

/** A number as it is, and a date in milliseconds. Without the Z, a time would be the browser's own. */
export const position = (value) => (typeof value === "string" ? Date.parse(value.replace(/T.*/, "$&Z")) : value);
export const rangeOf = ({ min, max }) => position(max) - position(min);

/** A measure, with as many decimals as tell values apart within its column's `spread`. A time too. */
export function measure(value, spread) {
  if (typeof value !== "number") return cell(value).replace(/^(\d{4}-\d\d-\d\d)T(.*)/, spread < WEEK_MS ? "$1 $2" : "$1");
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  const decimals = 2 - Math.floor(Math.log10(Math.min(spread || Infinity, size || 1)));
  // No separator in four digits, which are often a year.
  return value.toLocaleString("en", {
    maximumFractionDigits: Math.min(Math.max(decimals, 0), 10),
    useGrouping: "min2",
  });
}

export function cell(value) {
  if (value === null || value === undefined || value === "") return "–";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Any value in a few words: of a list, such as a text's terms, only the start. */
export function brief(value, spread) {
  if (Array.isArray(value)) return value.slice(0, 4).map((part) => brief(part)).join(", ");
  return value === null ? "missing" : shortened(measure(value, spread), 120);
}

function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

export function moment(iso) {
  return new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}
