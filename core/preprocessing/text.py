"""Text as unit vectors: TF-IDF over hashed n-grams, kept sparse until an SVD narrows it."""

import re
import unicodedata
import zlib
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
from core.kernels.ngrams import BUCKETS, hash_ngrams
from core.kernels.pool import run_blocks, run_each
from core.plain import Plain, StoredInts, StoredSingles, require
from core.preprocessing.embeddings import Embedding
from core.preprocessing.options import Gram, TextOptions
from core.tables.cells import sample_rows

_BETWEEN_WORDS = re.compile(r"[\W_]+")
_WORD = re.compile("[\u3040-\u9fff]|[^\\W_\u3040-\u9fff]+")
_FITTED_TEXTS = 8000
_SVD_BLOCKS, _SVD_STEPS, _SPARE_AXES = 4, 2, 10
_BLOCK_TEXTS = 1024


class Ngrams(Plain):
    analyzer: Literal["char", "word"]
    shortest: Gram
    longest: Gram

    def hashed(self, texts: Sequence[str]) -> tuple[Array, Array]:
        folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
        if self.analyzer == "word":
            pieces = [b"".join(map(_word_unit, _WORD.findall(text))) for text in folded]
        else:
            # A space on each side lets an n-gram mark a word's start or end.
            spaced = (" " + _BETWEEN_WORDS.sub(" \0 ", text) + " " for text in folded)
            pieces = [text.replace("  ", " ").encode("utf-32-le") for text in spaced]
        starts = np.cumsum([0, *map(len, pieces)]) // 4
        return hash_ngrams(
            np.frombuffer(b"".join(pieces), "<u4"), starts, self.shortest, self.longest
        )


def _word_unit(word: str) -> bytes:
    """A number past every character's, so that it is not taken for an ideograph or a break."""
    return (zlib.crc32(word.encode()) | 1 << 31).to_bytes(4, "little")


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
        require(self.axes.size and self.ngrams.shortest <= self.ngrams.longest, "no n-grams")
        require(((self.buckets >= 0) & (self.buckets < BUCKETS)).all(), "a bucket is out of range")
        return self

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    @cached_property
    def _places(self) -> Array:
        return _places_of(self.buckets)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """(texts, width). A text with no known n-gram is all zeros."""
        vectors, places = np.empty((len(texts), self.width)), self._places

        def one_block(start: int, stop: int) -> None:
            counts = _frequencies(*self.ngrams.hashed(texts[start:stop]), places, len(self.buckets))
            vectors[start:stop] = counts @ self.axes
            to_unit_length(vectors[start:stop])

        run_blocks(one_block, len(texts), 100_000, _BLOCK_TEXTS)
        return vectors


TextEncoder = Annotated[TfIdf | Embedding, Field(discriminator="kind")]


def fit_text(name: str, texts: Sequence[str], options: TextOptions) -> TfIdf | Embedding:
    if options.model:
        return Embedding(model=options.model)
    shortest, longest = options.ngram_range or ((3, 5) if options.analyzer == "char" else (1, 2))
    ngrams = Ngrams(analyzer=options.analyzer, shortest=shortest, longest=longest)
    sample = [texts[row] for row in sample_rows(len(texts), _FITTED_TEXTS)]
    found, bounds = ngrams.hashed(sample)
    seen = np.flatnonzero(np.bincount(found, minlength=1))
    counts = _frequencies(found, bounds, _places_of(seen), len(seen))
    occurs_in = np.bincount(counts.indices, minlength=len(seen))
    common = np.count_nonzero(occurs_in >= options.min_df)
    kept = np.sort(np.argsort(-occurs_in, kind="stable")[: min(common, options.max_features)])
    if len(kept) < 2:
        detail = f"The texts in {quoted(name)} share too few words to be compared."
        remedy = "Send more of them, lower `preprocessing.text.min_df`, or type it as a `category`."
        raise InvalidError("too_little_text", f"{detail} {remedy}")
    rarity = (np.log((1 + len(sample)) / (1 + occurs_in[kept])) + 1).astype(np.float32)
    axes = _main_axes(counts[:, kept] * rarity, options.dimensions)
    return TfIdf(ngrams=ngrams, buckets=seen[kept], axes=axes * rarity[:, None])


def _places_of(buckets: Array) -> Array:
    """Each bucket's column, counted from 1, or 0 for one that is not kept."""
    places = np.zeros(BUCKETS, np.int32)
    places[buckets] = np.arange(1, len(buckets) + 1)
    return places


def _frequencies(found: Array, bounds: Array, places: Array, width: int) -> sparse.csr_array:
    columns = places[found]
    entries = ((columns > 0).astype(np.float32), np.maximum(columns - 1, 0), bounds)
    counts = sparse.csr_array(entries, (len(bounds) - 1, max(1, width)))
    counts.sum_duplicates()
    counts.eliminate_zeros()
    counts.data = 1 + np.log(counts.data)
    return counts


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
