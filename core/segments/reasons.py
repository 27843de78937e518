"""Which of a row's values put it in its cluster and not the next, or keep it out of all.

The distance that decides is a sum over columns, so the gap between two distances is one too.
"""

from collections.abc import Callable
from functools import cache, partial
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.arrays import NOISE, Array, Floats, Labels
from core.assigners.centres import NearestCentre
from core.assigners.mixture import Mixture
from core.distance import FORMS
from core.errors import TooLargeError
from core.kernels.forms import CITY
from core.model import Assignment, Model
from core.preprocessing.sources import AnySource
from core.segments.fitted import forgiving, input_names
from core.segments.rivals import Rivals, rivals_of
from core.segments.terms import words_in
from core.segments.wording import cut, joined, shown
from core.tables import cells
from core.tables.table import Table, as_text

Reason = dict[str, Any]
"""`shapes.Reason`, unvalidated: checking every row would cost more than explaining it."""
Shares = list[tuple[int, float]]
"""The sources that weigh most in one row's distance, by their places, each with its share."""

MOST_ROWS = 100_000
_MOST_CAUSES, _MOST_IN_WORDS = 5, 3
_SLIGHT, _WORTH_WORDS = 0.02, 0.15
_CONTRAST = "usually {0} here, {1} there"
_BLOCK_CELLS, _MOST_CHARACTERS = 1 << 20, 500


def explain(model: Model, table: Table, assignment: Assignment) -> list[Reason | None]:
    """None for a row that was never placed: a faulty one, or one outside `within`."""
    if table.n_rows > MOST_ROWS:
        detail = f"`explain` takes up to {MOST_ROWS:,} rows, and the table has {table.n_rows:,}."
        raise TooLargeError("too_large", f"{detail} Send them in parts.")
    reasons: list[Reason | None] = [None] * table.n_rows
    placed = np.flatnonzero(~np.isnan(assignment.distances) | assignment.outlier)
    if not model.assigner.k:
        for row in placed.tolist():
            reasons[row] = {"text": "The model has no clusters.", "next": None, "columns": []}
        return reasons
    points, teller = model.encode(table, forgiving()).points, Teller(model, table)
    size = max(1, _BLOCK_CELLS // max(model.assigner.k, len(model.plan.shares)))
    for start in range(0, len(placed), size):
        rows = placed[start : start + size]
        found = _reasons(teller, rows, points[rows], assignment.labels[rows])
        for row, reason in zip(rows.tolist(), found, strict=True):
            reasons[row] = reason
    return reasons


def _reasons(teller: "Teller", rows: Array, points: Floats, ids: Array) -> list[Reason]:
    model = teller.model
    known, labels = model.labeller.ids, teller.labels_of(ids)
    rivals = rivals_of(model.assigner, points, labels)
    if model.labeller.metric == "precomputed":
        return _by_given_distances(teller, points, ids, rivals)
    pulls = teller.costs(points - rivals.other, rivals.labels)
    if model.assigner.k > 1:
        pulls -= teller.costs(points - rivals.own, labels) * (ids > NOISE)[:, None]
    others = known[rivals.labels].tolist()
    cases = zip(rows.tolist(), ids.tolist(), others, weightiest(pulls), strict=True)
    return [
        teller.apart(row, other, shares, "In no cluster, and nearest to")
        if own == NOISE
        else teller.apart(row, None, shares, "In the only cluster,", own)
        if own == other
        else teller.between(row, own, other, shares)
        for row, own, other, shares in cases
    ]


def weightiest(costs: Floats) -> list[Shares]:
    """Of (rows, sources) costs, in which only the positive ones count."""
    shares = np.maximum(costs, 0)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    places = np.argsort(-shares, kind="stable")[:, :_MOST_CAUSES]
    shares = np.take_along_axis(shares, places, axis=1)
    counts = np.maximum(shares[:, 0] > 0, (shares > _SLIGHT).sum(axis=1))
    pairs = list(zip(places.ravel().tolist(), shares.ravel().tolist(), strict=True))
    starts = range(0, len(pairs), places.shape[1])
    return [pairs[at : at + count] for at, count in zip(starts, counts.tolist(), strict=True)]


def _by_given_distances(
    teller: "Teller", apart: Floats, ids: Array, rivals: Rivals
) -> list[Reason]:
    names, reasons = teller.model.plan.names, []
    others = teller.model.labeller.ids[rivals.labels].tolist()
    for distances, own, other, near, far in zip(
        apart, ids.tolist(), others, *rivals[1:], strict=True
    ):
        sides = {own: near, other: far}
        sides.pop(NOISE, None)
        parts = [
            f"{shown(distances[row])} from {cut(names[row])} in {teller.title(cluster)}"
            for cluster, row in sides.items()
        ]
        cause = {"column": names[near], "value": float(distances[near]), "share": 1.0}
        reasons.append(
            {
                "text": f"It is {joined(parts)}.",
                "next": None if own == other else other,
                "columns": [cause | {"center": None, "next_center": None}],
            }
        )
    return reasons


class _Usual(NamedTuple):
    value: Any
    words: str


class _Speaker(NamedTuple):
    """How one source is told of."""

    column: str
    in_short: str
    value_at: Callable[[int], Any]


class Teller:
    """Puts the parts of a distance into the table's own terms."""

    def __init__(self, model: Model, table: Table) -> None:
        self.model, self.table, self.sources = model, table, model.plan.sources
        self.headers = model.plan.match(table, model.column_names)
        self.centres = {cluster.id: cluster.center for cluster in model.summary.clusters}
        parts = [(s.latitude, s.longitude) if s.kind == "place" else (s,) for s in self.sources]
        self.written = {s.name: s for own in parts for s in own if s.kind == "number"}
        self._numbers, self._usual = cache(self._read_numbers), cache(self._find_usual)
        self._speaker, self.title = cache(self._find_speaker), cache(self._find_title)
        names = input_names(model.plan)
        self.starts = [at for at, name in enumerate(names) if not at or name != names[at - 1]]

    def costs(self, gaps: Floats, labels: Array) -> Floats:
        """(rows, sources): what each column adds to the distance across `gaps`."""
        assigner, projection = self.model.assigner, self.model.plan.projection
        slopes = np.sign(gaps) if FORMS[self.model.labeller.metric] == CITY else gaps
        if isinstance(assigner, NearestCentre) and assigner.emphasis is not None:
            slopes = gaps * assigner.emphasis[labels]
        elif isinstance(assigner, Mixture):
            slopes = np.empty_like(gaps)
            for label in np.unique(labels):
                own, factor = labels == label, assigner.factors[label]
                is_full = len(factor) > 1
                slopes[own] = gaps[own] @ factor.T @ factor if is_full else gaps[own] * factor**2
        if projection:
            axes = projection.axes  # They are orthogonal, though not always of length 1.
            gaps, slopes = gaps @ (axes / np.square(axes).sum(axis=0)).T, slopes @ axes.T
        with np.errstate(over="ignore", invalid="ignore"):
            costs = np.add.reduceat(gaps * slopes, self.starts, axis=1)
        return np.nan_to_num(costs, posinf=1e300, neginf=-1e300).clip(-1e300, 1e300)

    def labels_of(self, ids: Array) -> Labels:
        """The assigner's own numbers for public ids."""
        known = self.model.labeller.ids
        labels = np.full(known.max() + 2, NOISE, np.int32)
        labels[known] = np.arange(len(known))
        return labels.take(ids)

    def _find_title(self, cluster: int) -> str:
        return f"“{cut(self.model.names[cluster], 80)}”"

    def between(self, row: int, own: int, other: int, shares: Shares) -> Reason:
        causes, why = self._causes(row, own, other, shares, _CONTRAST)
        why = why or "its values favour neither, so the clusters' sizes and spreads decide"
        text = f"In {self.title(own)} rather than {self.title(other)}: {why}."
        return {"text": text, "next": other, "columns": causes}

    def apart(
        self, row: int, near: int | None, shares: Shares, opening: str, own: int = NOISE
    ) -> Reason:
        """What sets a row off from the cluster `near`, or else from its own."""
        beside = "usually {0}" if near is None else "usually {1}"
        causes, why = self._causes(row, own, near, shares, beside)
        text = f"{opening} {self.title(own if near is None else near)}"
        return {"text": f"{text}: {why}." if why else f"{text}.", "next": near, "columns": causes}

    def _causes(
        self, row: int, own: int, other: int | None, shares: Shares, beside: str
    ) -> tuple[list[Reason], str]:
        """As data, and the weightiest in words."""
        causes, parts = [], []
        for rank, (at, share) in enumerate(shares):
            column, in_short, value_at = self._speaker(at)
            value, here, there = value_at(row), self._usual(at, own), self._usual(at, other)
            causes.append(
                {
                    "column": column,
                    "value": value,
                    "center": here.value,
                    "next_center": there.value,
                    "share": share,
                }
            )
            if not rank or (rank < _MOST_IN_WORDS and share > _WORTH_WORDS):
                parts.append(_in_words(in_short, value, here, there, beside))
        return causes, joined(parts)

    def _find_speaker(self, at: int) -> _Speaker:
        source = self.sources[at]
        column, readers = ", ".join(source.names), list(map(self._reader, source.names))

        def together(row: int) -> Any:
            return _one_or_all(source, [read(row) for read in readers])

        is_one_cell = source.kind not in ("place", "vector")
        return _Speaker(column, cut(column), readers[0] if is_one_cell else together)

    def _reader(self, name: str) -> Callable[[int], Any]:
        column = self.table.columns[self.headers[name]]
        dtype = column.dtype if isinstance(column, pl.Series) and name in self.written else None
        if dtype not in (pl.Float64, pl.String):
            return partial(self._cell, name)
        numbers = self._numbers(name) if dtype == pl.String else np.asarray(column)
        return lambda row: value if isfinite(value := numbers.item(row)) else None

    def _find_usual(self, at: int, cluster: int | None) -> _Usual:
        source, centre = self.sources[at], None if cluster is None else self.centres.get(cluster)
        value = centre and _one_or_all(source, [centre.get(name) for name in source.names])
        return _Usual(value, shown(value))

    def _read_numbers(self, name: str) -> Floats:
        source = self.written[name]
        return cells.read_numbers(
            self.table, self.headers[name], source.decimal, source.unit
        ).values

    def _cell(self, name: str, row: int) -> Any:
        cell = self.table.columns[self.headers[name]][row]
        if isinstance(cell, str) and name in self.written:
            cell = float(self._numbers(name)[row])
        if isinstance(cell, float):
            return cell if isfinite(cell) else None
        if cell is None or isinstance(cell, pl.Series):
            return None
        return cell if isinstance(cell, int) and abs(cell) < 2**63 else _text(cell)


def _text(cell: Any) -> str:
    return (as_text(cell) or "").strip()[:_MOST_CHARACTERS]


def _one_or_all(source: AnySource, values: list[Any]) -> Any:
    """A vector is too long to repeat for every row."""
    return None if source.kind == "vector" else values if source.kind == "place" else values[0]


def _in_words(name: str, value: Any, here: _Usual, there: _Usual, beside: str) -> str:
    if value is None and here.words == there.words == "missing":
        return f"because of {name}"
    if not (isinstance(value, str) and list in (type(here.value), type(there.value))):
        return f"{name} is {shown(value, 60)} ({beside.format(here.words, there.words)})"
    if beside != _CONTRAST:
        return f"{name} reads “{cut(value, 60)}”"
    own = words_in(value, map(str, here.value or ()))
    if marks := [f"“{word}”" for word in own if word not in (there.value or ())]:
        return f"{name} has {joined(marks)}, as this cluster's often do"
    return f"the wording of {name} is more like this cluster's"
