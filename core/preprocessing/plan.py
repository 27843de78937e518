"""The fitted plan: one routine that takes one row, or millions, to the clustered space."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
from pydantic import model_validator

from core.arrays import Floats, Mask
from core.errors import InvalidError, Notice, counted, listed, quoted, suggestion
from core.kernels.encoding import LARGEST, UNSEEN, encode, project, to_unit_length
from core.kernels.pool import run_blocks
from core.plain import Plain, StoredFloats, StoredInts, require
from core.preprocessing.density import DenseRegion
from core.preprocessing.sources import AnySource, Findings, Inputs, Source
from core.preprocessing.vocabulary import Vocabulary, sparse_rows_of
from core.sparse import SparseRows
from core.tables import cells
from core.tables.table import Table

_BLOCK_CELLS = 1 << 17


class Projection(Plain):
    origin: StoredFloats
    axes: StoredFloats
    """(columns, components)"""

    def apply(self, points: Floats) -> Floats:
        out = np.empty((len(points), self.axes.shape[1]))
        run_blocks(
            lambda a, b: project(points[a:b], self.origin, self.axes, out[a:b]),
            len(points),
            4 * self.axes.size,
            2048,
        )
        return out


class Encoded(NamedTuple):
    points: Floats
    kept: Mask
    """False for a row that is set apart: an outlier, or one dropped for a gap or an error."""
    outlying: Mask | None = None
    """The rows that were set apart as outliers, or hold a wild value, if there are any."""
    sparse: SparseRows | None = None
    """The rows as they are compared, where `points` only approximate them."""


class Plan(Plain):
    sources: list[Source]
    steps: StoredFloats
    """(inputs, 8), as `core.kernels.encoding` lays it out."""
    levels: StoredInts
    shares: StoredFloats
    never_negative: list[int] = []
    """The inputs that are logged, and were never below zero at fit."""
    gaps: Literal["fill", "drop", "error"] = "fill"
    dense_region: DenseRegion | None = None
    projection: Projection | None = None
    unit_length: bool = False

    @model_validator(mode="after")
    def _check(self) -> "Plan":
        inputs, columns = sum(source.width for source in self.sources), len(self.shares)
        require(inputs and len(set(self.names)) == len(self.names), "columns are lacking or repeat")
        require(self.steps.shape == (inputs, 8) and self.levels.shape == (inputs,), "steps differ")
        slots = [owner.slots if owner.kind == "category" else 0 for owner in self.owners]
        require(self.levels.tolist() == slots and self.shares.ndim == 1, "levels differ")
        fill, unit, low, high, *_ = self.steps.T
        require(np.isfinite(self.steps[:, [0, 1, 4, 5]]).all(), "a step is infinite")
        require(
            ((unit >= 0) & (low <= high) & (low < np.inf) & (high > -np.inf)).all(), "bad bounds"
        )
        is_slot = (fill >= UNSEEN) & (fill < self.levels) & (fill % 1 == 0)
        require((is_slot | (self.levels == 0)).all(), "a category's fill is no level")
        require(np.maximum(self.levels, 1).sum() == columns, "levels and shares differ")
        require(all(0 <= lane < inputs for lane in self.never_negative), "no such input")
        if self.dense_region:
            cores = self.dense_region.cores
            require(cores.size and cores.shape[1:] == (columns,), "the dense region differs")
        if self.projection:
            origin, axes = self.projection.origin, self.projection.axes
            require(axes.ndim == 2 and origin.shape == axes.shape[:1] == (columns,), "axes differ")
            require(0 < axes.shape[1] <= columns, "there are no axes, or too many")
        return self

    @property
    def width(self) -> int:
        return int(self.projection.axes.shape[1]) if self.projection else len(self.shares)

    @cached_property
    def names(self) -> list[str]:
        return [name for source in self.sources for name in source.names]

    @cached_property
    def owners(self) -> list[AnySource]:
        """The source of each input."""
        return [source for source in self.sources for _ in range(source.width)]

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        return {s.name: s.vocabulary for s in self.sources if s.kind == "text" and s.vocabulary}

    def dimension_names(self) -> list[str]:
        """The column that each dimension came from."""
        if self.projection:
            return [f"component {number + 1}" for number in range(self.width)]
        pairs = zip(self.owners, self.levels, strict=True)
        return [source.names[0] for source, slots in pairs for _ in range(max(1, slots))]

    def by_column(self, values: Floats) -> dict[str, float]:
        """One value for each dimension, summed by the column that it came from, largest first."""
        sums: dict[str, float] = defaultdict(float)
        for name, value in zip(self.dimension_names(), values.tolist(), strict=True):
            sums[name] += value
        return dict(sorted(sums.items(), key=lambda item: -item[1]))

    def match(self, table: Table, fitted_names: list[str]) -> dict[str, str]:
        """The table's header for each column: by name, or by position if it has no names."""
        if not table.named:
            for names in (fitted_names, [name for name in fitted_names if name in self.names]):
                if len(names) == len(table.columns):
                    return dict(zip(names, table.columns, strict=True))
            detail = f"The rows have {counted(len(table.columns), 'value')} and no names."
            raise InvalidError(
                "missing_column", f"{detail} Name them, or send {listed(self.names, 20)}."
            )
        headers = {name: name if name in table.columns else table.find(name) for name in self.names}
        if None in headers.values():
            absent = [name for name, header in headers.items() if header is None]
            spare = [header for header in table.columns if header not in fitted_names]
            hint = suggestion(absent[0], spare) if spare else ""
            hint = f" {hint}" if hint.startswith("Did") else ""
            if (
                table.detected.get("encoding") in ("cp1252", "iso8859-1")
                and not absent[0].isascii()
            ):
                hint += " If the file is not in a Western encoding, set `read.encoding`."
            detail = f"The table lacks {listed(absent)}, which the model needs.{hint}"
            raise InvalidError(
                "missing_column", f"{detail} Send each, with null where it is unknown."
            )
        return headers  # type: ignore[return-value]

    def apply(
        self, table: Table, headers: dict[str, str], findings: Findings, sparse: bool = True
    ) -> Encoded:
        inputs: Inputs = []
        for source in self.sources:
            inputs += source.read(table, headers, findings)
        encoded, unusual = self.encode(inputs, table.n_rows)
        if unusual:
            self._review(inputs, table, headers, findings)
            encoded = self.without_gaps(table, encoded, inputs, findings)
        if findings.errors:
            failed = list(findings.errors)
            encoded.kept[failed], encoded.points[failed] = False, 0.0
        return self.finish(
            encoded._replace(sparse=self.sparse_rows(table, headers) if sparse else None)
        )

    def sparse_rows(self, table: Table, headers: Mapping[str, str]) -> SparseRows | None:
        texts = [cells.read_texts(table, headers[name]) for name in self.vocabularies]
        return sparse_rows_of(list(self.vocabularies.values()), texts) if texts else None

    def encode(self, inputs: Inputs, rows: int, holds: bool = True) -> tuple[Encoded, bool]:
        """The steps on each input, and whether any value calls for a closer look.

        Unless it `holds` the points, it gives none.
        """
        points = np.empty((rows * holds, len(self.shares)))
        kept, outlying = np.empty(rows, np.bool_), np.empty(rows, np.bool_)

        def one_block(start: int, stop: int) -> bool:
            block = inputs if stop - start == rows else [values[start:stop] for values in inputs]
            raw = np.array(block, np.float64)
            return encode(
                raw,
                self.steps,
                self.levels,
                self.shares,
                points[start:stop] if holds else np.empty((stop - start, len(self.shares))),
                kept[start:stop],
                outlying[start:stop],
            )

        size = max(256, _BLOCK_CELLS // len(inputs))
        unusual = any(run_blocks(one_block, rows, 32 * len(self.shares), size))
        return Encoded(points, kept, outlying if unusual and outlying.any() else None), unusual

    def without_gaps(
        self, table: Table, encoded: Encoded, inputs: Inputs, findings: Findings
    ) -> Encoded:
        """Fill, drop or refuse the rows with a missing value, and say which."""
        gaps: dict[str, Mask] = {}
        for source, values in zip(self.owners, inputs, strict=True):
            if (absent := np.isnan(np.asarray(values, np.float64))).any():
                name = source.names[0]
                gaps[name] = gaps[name] | absent if name in gaps else absent
        if not gaps:
            return encoded
        if self.gaps == "error":
            for name, absent in gaps.items():
                findings.refuse(np.flatnonzero(absent), "missing_value", _no_value(table, name))
            return encoded
        where = ", ".join(
            f"{quoted(name)} ({int(rows.sum()):,})" for name, rows in list(gaps.items())[:20]
        )
        if self.gaps == "fill":
            fate = "count as empty texts" if self.vocabularies else "were filled in"
            message = f"Missing values {fate}: {where}."
            findings.notices.append(Notice(code="imputed", message=message))
            return encoded
        message = f"Rows with missing values get the label -1: {where}."
        findings.notices.append(Notice(code="dropped_rows", message=message))
        return encoded._replace(kept=encoded.kept & ~np.any(list(gaps.values()), axis=0))

    def finish(self, encoded: Encoded) -> Encoded:
        """The steps on whole rows."""
        points, kept, outlying, sparse = encoded
        if self.dense_region:
            outside = self.dense_region.apply(points)
            kept, outlying = kept & ~outside, outside if outlying is None else outside | outlying
        if self.projection:
            points = self.projection.apply(points)
        if self.unit_length:
            run_blocks(lambda a, b: to_unit_length(points[a:b]), len(points), 16 * points.shape[1])
        return Encoded(points, kept, outlying, sparse)

    def _review(
        self, inputs: Inputs, table: Table, headers: dict[str, str], findings: Findings
    ) -> None:
        for lane, (source, given) in enumerate(zip(self.owners, inputs, strict=True)):
            values, header = np.asarray(given, np.float64), headers[source.names[0]]
            huge = np.flatnonzero(np.abs(values) > LARGEST)
            findings.refuse(huge, "value_too_large", partial(cells.too_large, table, header))
            if lane in self.never_negative and (below := np.count_nonzero(values < 0)):
                message = (
                    f"{quoted(header)} is below zero in {counted(int(below), 'row')}, and never"
                )
                message += " was at fit. Its log is mirrored for those."
                findings.notices.append(Notice(code="negative_under_log", message=message))


def _no_value(table: Table, name: str) -> Callable[[int], str]:
    remedy = "Fill it in, or fit with `preprocessing.impute` set to `median` or `drop`."
    return lambda row: f"In {quoted(name)}, row {table.number(row)} has no value. {remedy}"
