"""Points that are encoded whenever they are read, so that a large table is not held twice."""

from typing import Any

import numpy as np

from core.arrays import Array, Floats
from core.preprocessing.plan import Plan
from core.preprocessing.sources import Inputs

FEWEST_NUMBERS = 1 << 23


class DeferredPoints:
    """Stands in for an array that is read by rows. Each row gets the bits that it would have."""

    dtype = np.dtype(np.float64)

    def __init__(self, plan: Plan, inputs: Inputs) -> None:
        self._plan, self._inputs = plan, inputs
        self.shape = (len(inputs[0]), plan.width)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice) -> Any:
        return self if isinstance(rows, slice) and rows == slice(None) else self.take(rows)

    def take(self, rows: Array | slice, axis: int = 0) -> Floats:
        inputs = [values[rows] for values in self._inputs]
        return self._plan.finish(self._plan.encode(inputs, len(inputs[0]))[0]).points

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.take(slice(None))
