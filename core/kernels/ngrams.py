"""Hashed n-grams of characters or words."""

import numpy as np

from core.arrays import Array
from core.kernels.compiler import inlined, kernel

BUCKETS = 1 << 22


@inlined
def _is_ideograph(unit: int) -> bool:
    return 0x3040 <= unit <= 0x9FFF or 0xAC00 <= unit <= 0xD7AF or 0x20000 <= unit <= 0x323AF


@kernel
def hash_ngrams(units: Array, starts: Array, shortest: int, longest: int) -> tuple[Array, Array]:
    """The bucket of every n-gram of each text, and where each text's buckets begin.

    Text i is `units[starts[i] : starts[i + 1]]`. No n-gram spans a 0. Chinese, Japanese and Korean
    characters, which are whole syllables, count singly and in pairs.
    """
    buckets = np.empty(len(units) * max(2, longest - shortest + 1), np.int32)
    bounds, count = np.empty(len(starts), np.int64), 0
    for text in range(len(starts) - 1):
        bounds[text], stop = count, starts[text + 1]
        for first in range(starts[text], stop):
            ideograph = _is_ideograph(units[first])
            least, most = (1, 2) if ideograph else (shortest, longest)
            bits = np.uint64(0)
            for last in range(first, min(stop, first + most)):
                if units[last] == 0 or _is_ideograph(units[last]) != ideograph:
                    break
                bits = (bits + np.uint64(units[last])) * np.uint64(0x9E3779B97F4A7C15)
                bits ^= bits >> np.uint64(29)
                if last - first + 1 >= least:
                    buckets[count] = (bits * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(42)
                    count += 1
    bounds[len(starts) - 1] = count
    return buckets[:count], bounds
