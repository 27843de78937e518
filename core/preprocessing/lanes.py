"""Fitting the steps of one number: its fill, log, outlier bounds and scale."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Mask, weights_of
from core.kernels.columns import read_only
from core.kernels.encoding import Step, signed_log
from core.preprocessing.options import Outliers
from core.preprocessing.statistics import mean_and_deviation, quantiles
from core.tables.columns import Column


@dataclass
class Lane:
    """One input's values after the steps so far, and those steps."""

    values: Floats
    weights: Floats
    step: Step
    column: Column | None = None
    """While the values are still that column's, whose figures then need no second pass."""

    @classmethod
    def filled(
        cls, values: Floats, weights: Floats, by_mean: bool, column: Column | None
    ) -> "Lane":
        if by_mean:
            fill = mean_and_deviation(values, weights)[0]
        elif column and len(ordered := column.sample) == column.extent.count:
            low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
            fill = float(low + (high - low) * 0.5)
        else:
            fill = quantiles(values, weights, [0.5])[0]
        if column and not column.absent:
            return cls(values, weights, Step(fill), column)
        absent = np.isnan(values)
        return cls(np.where(absent, fill, values) if absent.any() else values, weights, Step(fill))

    def count_outside(self, low: float, high: float) -> int:
        if self.column and low <= self.column.extent.least and self.column.extent.most <= high:
            return 0
        return int(np.count_nonzero(self.values < low) + np.count_nonzero(self.values > high))

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and the deviation."""
        if self.column:
            return self.column.extent.mean, self.column.extent.deviation
        return mean_and_deviation(self.values, self.weights)

    def log(self, unit: float) -> None:
        self.values, self.column = signed_log(read_only(self.values), unit), None
        self.step = self.step._replace(log_unit=unit)

    def bound(self, outliers: Outliers) -> Mask:
        """Clip the outliers, or fence them out. Returns which rows they are."""
        if outliers.method == "zscore":
            mean, deviation = self.moments
            low, high, reach = mean, mean, (outliers.threshold or 3.0) * deviation
        else:
            low, high = quantiles(self.values, self.weights, [0.25, 0.75])
            reach = (outliers.threshold or 1.5) * (high - low)
        # With no spread, every value but the usual one would be an outlier.
        low, high = (low - reach, high + reach) if reach else (-np.inf, np.inf)
        outside: Mask = (self.values < low) | (self.values > high)
        if outliers.action == "clip":
            self.clip(low, high)
        else:
            self.step = self.step._replace(keep_above=low, keep_below=high)
        return outside

    def clip(self, low: float, high: float) -> None:
        self.values, self.column = np.clip(self.values, low, high), None
        self.step = self.step._replace(low=low, high=high)

    def keep(self, rows: Mask) -> None:
        self.values, self.weights = self.values[rows], weights_of(self.weights, rows)
        self.column = None

    def scale(self, method: str, weight: float) -> None:
        shift, spread = 0.0, 1.0
        if method == "standard":
            shift, spread = self.moments
        elif method == "minmax":
            shift, most = quantiles(self.values, self.weights, [0.0, 1.0])
            spread = most - shift
        elif method == "robust":
            low, shift, high = quantiles(self.values, self.weights, [0.25, 0.5, 0.75])
            spread = high - low
        self.step = self.step._replace(
            shift=shift, scale=weight / (spread if spread > 1e-300 else 1.0)
        )
