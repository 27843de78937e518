"""Text as sparse unit rows: TF-IDF over all its n-grams, for a search that needs no means."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import Field, model_validator
from scipy.sparse import csr_array, hstack, vstack

from core.arrays import Array, Floats
from core.kernels.ngrams import BUCKETS
from core.kernels.pool import run_blocks
from core.plain import Plain, StoredFloats, StoredInts, require
from core.preprocessing.ngrams import (
    BLOCK_TEXTS,
    TEXT_WORK,
    Ngrams,
    kept_buckets,
    kept_columns,
    places_of,
    rarity_of,
)
from core.preprocessing.options import TextOptions
from core.sparse import SparseRows

_RAREST = 100


class Vocabulary(Plain):
    ngrams: Ngrams
    buckets: StoredInts
    rarity: StoredFloats
    unseen: float = Field(ge=0, le=_RAREST)
    """The rarity of any other n-gram: new words make a text less like every fitted one."""
    weight: float = Field(ge=0, le=1e6)

    @model_validator(mode="after")
    def _check(self) -> "Vocabulary":
        self.ngrams.check(self.buckets)
        require(self.rarity.size and self.rarity.shape == self.buckets.shape, "rarities differ")
        require(((self.rarity >= 1) & (self.rarity <= _RAREST)).all(), "a rarity is out of range")
        return self

    @cached_property
    def _lookups(self) -> tuple[Array, Floats]:
        return places_of(self.buckets), np.append(self.unseen, self.rarity)

    def weighted(self, texts: Sequence[str]) -> tuple[csr_array, Floats]:
        """The rows, and their lengths: `weight`, or 0 for one with no n-gram."""
        (places, rarity), counts = self._lookups, self.ngrams.frequencies(texts)
        counts.data = counts.data * rarity[places[counts.indices]]
        lengths = np.sqrt(counts.power(2).sum(axis=1))
        rows = _divided(kept_columns(counts, places, len(self.buckets)), lengths)
        return rows * self.weight, self.weight * (lengths > 0)


def fit_vocabulary(texts: Sequence[str], options: TextOptions, weight: float) -> Vocabulary:
    ngrams, limited = Ngrams.of(options), options.min_df or options.max_features
    counts = _frequencies(ngrams, texts)
    buckets, rarity = kept_buckets(counts, options.min_df or 1, options.max_features or BUCKETS)
    unseen = 0.0 if limited else float(rarity_of(np.array(0), len(texts)))
    return Vocabulary(ngrams=ngrams, buckets=buckets, rarity=rarity, unseen=unseen, weight=weight)


def sparse_rows_of(vocabularies: Sequence[Vocabulary], columns: Sequence[pl.Series]) -> SparseRows:
    """Several columns of text, as one unit row. Blocks keep the steps' copies small."""

    def one_block(start: int, stop: int) -> csr_array:
        texts = (column[start:stop].fill_null("").to_list() for column in columns)
        rows, lengths = zip(*map(Vocabulary.weighted, vocabularies, texts), strict=True)
        whole = np.sqrt(sum(map(np.square, lengths)))
        return _divided(csr_array(hstack(rows, format="csr")), whole)

    blocks = run_blocks(one_block, len(columns[0]), TEXT_WORK, BLOCK_TEXTS)
    return SparseRows.of(csr_array(vstack(blocks, format="csr")))


def _frequencies(ngrams: Ngrams, texts: Sequence[str]) -> csr_array:
    blocks = run_blocks(
        lambda start, stop: ngrams.frequencies(texts[start:stop]),
        len(texts),
        TEXT_WORK,
        BLOCK_TEXTS,
    )
    return csr_array(vstack(blocks, format="csr"))


def _divided(rows: csr_array, lengths: Floats) -> csr_array:
    rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
    return rows
