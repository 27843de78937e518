"""Scoring a clustering, whether a model's or one made elsewhere."""

from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from core.algorithms.base import Task
from core.algorithms.registry import resolve
from core.arrays import NOISE, UNWEIGHTED, Array, Floats, Labels, unless_all, weights_of
from core.distance import Metric
from core.errors import InvalidError, Notice, counted, quoted
from core.evaluation import external
from core.evaluation.partition import Partition, among
from core.evaluation.scores import Scores
from core.evaluation.stability import Way, stability, verdict
from core.model import Model
from core.options import MAX_K, FitOptions, SpaceOptions
from core.plain import Name, OneOrMore, Plain
from core.preprocessing.sources import Findings
from core.preprocessing.weights import read_weights
from core.progress import stage
from core.space import space_of
from core.sparse import SparseRows
from core.summary import Estimate
from core.tables.levels import read_levels
from core.tables.table import Table, as_series

Internal = Literal["inertia", "silhouette", "calinski_harabasz", "davies_bouldin"]
External = Literal["ari", "ami", "nmi", "mutual_info", "homogeneity", "completeness", "v_measure"]
_INTERNAL, _EXTERNAL = get_args(Internal), get_args(External)


class EvaluateOptions(SpaceOptions):
    labels: list[Any] | None = Field(None, description="A cluster for each row; -1 is noise.")
    label_column: Name | None = None
    true_labels: list[Any] | None = Field(None, description="Known classes to compare with.")
    true_label_column: Name | None = None
    metrics: Annotated[list[Literal[Internal, External]], OneOrMore] | None = Field(
        None, description="By default, all that apply."
    )
    stability: Way | None = Field(
        None, description="Refit the model on resamples, or with other seeds."
    )
    exact: bool = Field(False, description="Never sample the silhouette, however long it takes.")


class ClusterScore(Plain):
    id: int | str
    size: int
    silhouette: float | None = None
    stability: float | None = Field(None, description="The mean Jaccard index with its best match.")


class Evaluation(Plain):
    n_rows: int
    n_noise: int
    metrics: dict[str, float | None] = Field(description="Null where undefined, with a warning.")
    estimated: dict[str, Estimate]
    clusters: list[ClusterScore]
    contingency: dict[str, Any] | None
    stability: dict[str, Any] | None = None
    warnings: list[Notice]


class Clustered(NamedTuple):
    points: Floats
    weights: Floats
    metric: Metric
    labels: Labels
    """Places in `ids`, or -1."""
    ids: list[Any]
    notices: list[Notice]


def evaluate_model(
    model: Model, table: Table, options: EvaluateOptions, labels: Labels | None = None
) -> Evaluation:
    """Score the model's clusters on `table`. With the fitted rows come their `labels`."""
    fixed = {*SpaceOptions.model_fields, "labels", "label_column"} - {"read", "seed"}
    if given := sorted(options.model_dump(include=fixed, exclude_defaults=True)):
        detail = f"`{given[0]}` is for a clustering made elsewhere: a model has its own."
        raise InvalidError("conflicting_options", f"{detail} Leave out either that or `model_id`.")
    if model.labeller.metric == "precomputed" and table.n_rows != model.plan.width:
        detail = "New rows hold no distances to one another, so they cannot be scored."
        raise InvalidError("conflicting_options", f"{detail} Send `model_id` alone.")
    findings = Findings(lenient=labels is not None)
    encoded = model.encode(table, findings)
    if labels is None:
        labels = model.assign(encoded, findings).labels
    else:
        findings.notices = [notice for notice in table.notices if notice.code == "sampled"]
    weight_column = model.summary.config["weight_column"]
    weighted = weight_column is not None and table.find(weight_column)
    weights = read_weights(table, weight_column) if weighted else UNWEIGHTED
    ids = list(range(int(labels.max()) + 1))
    clustered = Clustered(
        encoded.points, weights, model.labeller.metric, labels, ids, findings.notices
    )
    with stage("scoring", 0, 0.2 if options.stability else 1):
        scored = _score(clustered, table, options)
    if options.stability is None or not scored.clusters:
        return scored
    rows = np.flatnonzero(encoded.kept & (weights > 0 if len(weights) else True))
    with stage("refitting", 0.2, 1):
        return _with_stability(scored, model, clustered, encoded.sparse, rows, options.stability)


def _with_stability(
    scored: Evaluation,
    model: Model,
    clustered: Clustered,
    sparse: SparseRows | None,
    rows: Array,
    way: Way,
) -> Evaluation:
    config = FitOptions.model_validate(model.summary.config)
    algorithm, params = resolve(config)
    if len(rows) < 2:
        raise InvalidError("too_few_rows", "Stability needs at least 2 rows. Send more.")
    k = 0 if config.k == "auto" else config.k
    task = Task(
        clustered.points, clustered.weights, k, clustered.metric, config.seed, sparse=sparse
    )
    found = stability(task.only(rows), algorithm, params, clustered.labels[rows], way)
    ids = [
        int(cluster.id) for cluster in scored.clusters if int(cluster.id) < len(found.by_cluster)
    ]
    word, reason = verdict(found, ids)
    jaccards = dict(zip(ids, found.by_cluster[ids].tolist(), strict=True))
    return scored.model_copy(
        update={
            "clusters": [
                c.model_copy(update={"stability": jaccards.get(int(c.id))}) for c in scored.clusters
            ],
            "stability": {
                "method": way,
                "ari": found.ari,
                "runs": found.runs,
                "rows": found.rows,
                "verdict": word,
                "reason": reason,
            },
        }
    )


def evaluate_labels(table: Table, options: EvaluateOptions) -> Evaluation:
    if options.stability:
        detail = "`stability` refits a model, and labels alone do not say how. Send `model_id`."
        raise InvalidError("conflicting_options", detail)
    found = _labels(table, options.labels, options.label_column, "label")
    if found is None:
        raise InvalidError(
            "missing_option",
            "Say which clusters to score: send `model_id`, `labels` or `label_column`.",
        )
    labels, ids = found
    if NOISE in ids:
        labels = np.where(labels == ids.index(NOISE), np.int32(NOISE), labels)
    named = {"label_column": options.label_column, "true_label_column": options.true_label_column}
    space = space_of(
        table, options, tuple(table.require(name, option) for option, name in named.items() if name)
    )
    points, kept, *_ = space.prepared.encoded
    labels = np.where(kept, labels, np.int32(NOISE))
    return _score(
        Clustered(points, space.selection.weights, space.metric, labels, ids, space.notices),
        table,
        options,
    )


def _labels(
    table: Table, values: list[Any] | None, column: str | None, stem: str
) -> tuple[Labels, list[Any]] | None:
    """Each row's place among the sorted labels, or -1 if it has none, and those labels."""
    if values is not None and column is not None:
        raise InvalidError("conflicting_options", f"Send `{stem}s` or `{stem}_column`, not both.")
    if values is not None and len(values) != table.n_rows:
        detail = (
            f"`{stem}s` has {counted(len(values), 'value')}, and the table has "
            f"{counted(table.n_rows, 'row')}."
        )
        raise InvalidError("invalid_option", f"{detail} Give one for each row.")
    if values is not None:
        levels = read_levels(Table({stem: as_series(values)}, len(values)), stem)
    elif column is not None:
        levels = read_levels(table, table.require(column, f"{stem}_column"))
    else:
        return None
    if len(levels.keys) > MAX_K:
        detail = f"There are {len(levels.keys):,} different {stem}s, and the limit is {MAX_K:,}."
        raise InvalidError("invalid_option", f"{detail} Check that they are not ids.")
    names = [
        int(key) if key.removeprefix("-").isdecimal() and len(key) < 16 else str(label)
        for key, label in zip(levels.keys, levels.labels, strict=True)
    ]
    order = sorted(range(len(names)), key=lambda code: (isinstance(names[code], str), names[code]))
    return np.append(np.argsort(order), -1).astype(np.int32)[levels.codes], [
        names[code] for code in order
    ]


def _score(clustered: Clustered, table: Table, options: EvaluateOptions) -> Evaluation:
    points, weights, metric, labels, ids, notices = clustered
    truth = _labels(table, options.true_labels, options.true_label_column, "true_label")
    wanted = list(options.metrics or _INTERNAL + (_EXTERNAL if truth else ()))
    if not truth and (needy := [name for name in wanted if name in _EXTERNAL]):
        raise InvalidError(
            "missing_option", f"{quoted(needy[0])} needs `true_labels` or `true_label_column`."
        )
    members = unless_all(labels > NOISE)
    sizes = np.bincount(labels[members], minlength=1)
    present = np.flatnonzero(sizes)
    places = np.append(np.cumsum(sizes > 0) - 1, NOISE).astype(np.int32)[labels]
    scores = Scores(
        Partition(among(points, members, metric), places[members], metric),
        weights_of(weights, members),
    )
    scores.add([name for name in _INTERNAL if name in wanted], options.exact, options.seed)
    ids, counts = [ids[at] for at in present], None
    if truth and (known := truth[0] >= 0).any():
        scores.values |= external.agreement(truth[0][known], places[known], wanted)
        noisy = isinstance(members, np.ndarray)
        counts = external.contingency(
            truth[0][known], truth[1], places[known] + noisy, [NOISE] * noisy + ids
        )
    elif truth:
        raise InvalidError(
            "invalid_option", "Every true label is missing. Send some, or leave them out."
        )
    by_cluster = scores.by_cluster or [None] * len(ids)
    return Evaluation(
        n_rows=len(labels),
        n_noise=len(labels) - int(sizes.sum()),
        metrics=scores.values,
        estimated=scores.estimated,
        clusters=[
            ClusterScore(id=i, size=n, silhouette=s)
            for i, n, s in zip(ids, sizes[present], by_cluster, strict=True)
        ],
        contingency=counts,
        warnings=notices + scores.notices,
    )
