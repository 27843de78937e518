"""Text as unit vectors: TF-IDF over hashed n-grams, kept sparse until an SVD narrows it."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from core.arrays import Array, Floats
from core.errors import InvalidError, quoted
from core.kernels.encoding import to_unit_length
from core.kernels.pool import run_each
from core.plain import Plain, StoredInts, StoredSingles, require
from core.preprocessing.embeddings import Embedding
from core.preprocessing.ngrams import (
    Ngrams,
    kept_buckets,
    kept_columns,
    places_of,
)
from core.preprocessing.options import TextOptions
from core.tables.cells import sample_rows

USUAL_DIMENSIONS = 192
_FITTED_TEXTS, _MIN_DF, _MAX_FEATURES = 8000, 2, 30_000
_SVD_BLOCKS, _SVD_STEPS, _SPARE_AXES = 4, 2, 10


class TfIdf(Plain):
    kind: Literal["tfidf"] = "tfidf"
    ngrams: Ngrams
    buckets: StoredInts
    axes: StoredSingles
    """(buckets, width): the SVD's axes, each row multiplied by its inverse document frequency."""

    @model_validator(mode="after")
    def _check(self) -> "TfIdf":
        require(
            self.axes.ndim == 2 and self.buckets.shape == self.axes.shape[:1], "text shapes differ"
        )
        require(self.axes.size, "no n-grams")
        self.ngrams.check(self.buckets)
        return self

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    @cached_property
    def _places(self) -> Array:
        return places_of(self.buckets)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """(texts, width). A text with no known n-gram is all zeros."""
        counts = kept_columns(self.ngrams.frequencies(texts), self._places, len(self.buckets))
        to_unit_length(vectors := np.ascontiguousarray(counts @ self.axes, np.float64))
        return vectors


TextEncoder = Annotated[TfIdf | Embedding, Field(discriminator="kind")]


def fit_text(name: str, texts: Sequence[str], options: TextOptions) -> TfIdf | Embedding:
    if options.model:
        return Embedding(model=options.model)
    ngrams = Ngrams.of(options)
    counts = ngrams.frequencies([texts[row] for row in sample_rows(len(texts), _FITTED_TEXTS)])
    kept, rarity = kept_buckets(
        counts, options.min_df or _MIN_DF, options.max_features or _MAX_FEATURES
    )
    if len(kept) < 2:
        detail = f"The texts in {quoted(name)} share too few words to be compared."
        remedy = "Send more of them, lower `preprocessing.text.min_df`, or type it as a `category`."
        raise InvalidError("too_little_text", f"{detail} {remedy}")
    rarity = rarity.astype(np.float32)
    weighted = kept_columns(counts, places_of(kept), len(kept)) * rarity
    axes = _main_axes(weighted, options.dimensions or USUAL_DIMENSIONS)
    return TfIdf(ngrams=ngrams, buckets=kept, axes=axes * rarity[:, None])


def _main_axes(weighted: sparse.csr_array, dimensions: int) -> Array:
    """A randomised SVD of the unit rows (Halko, Martinsson and Tropp 2011), a block to a thread."""
    lengths = np.sqrt((weighted * weighted).sum(axis=1))
    # There are fewer texts than n-grams, so the search runs among mixtures of the texts.
    grams = sparse.csr_array((weighted / np.maximum(lengths, 1e-30)[:, None]).T, dtype=np.float32)
    step = -(-grams.shape[0] // _SVD_BLOCKS)
    blocks = [grams[at : at + step] for at in range(0, grams.shape[0], step)]
    rank = min(dimensions + _SPARE_AXES, *grams.shape)

    def spread(mixtures: Array) -> Array:
        parts = run_each(lambda block: block.T @ (block @ mixtures), blocks, grams.nnz * rank)
        return np.asarray(reduce(add, parts))

    following = spread(np.random.default_rng(0).standard_normal((len(lengths), rank), np.float32))
    for _ in range(_SVD_STEPS):
        following = spread(basis := _orthonormal(following))
    strengths, turns = np.linalg.eigh(basis.T.astype(np.float64) @ following)
    strongest = np.flatnonzero(strengths > 1e-6 * strengths[-1])[::-1][:dimensions]
    mixtures = basis @ (turns[:, strongest] / np.sqrt(strengths[strongest])).astype(np.float32)
    return np.concatenate(run_each(lambda block: block @ mixtures, blocks, grams.nnz * rank))


def _orthonormal(vectors: Array) -> Array:
    """Without the directions that are only rounding."""
    wide = vectors.astype(np.float64)
    sizes, turns = np.linalg.eigh(wide.T @ wide)
    kept = sizes > 1e-12 * sizes[-1]
    return np.asarray(vectors @ (turns[:, kept] / np.sqrt(sizes[kept])).astype(np.float32))
