"""Counting the hashed n-grams of texts."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from core.arrays import Array, Floats
from core.kernels.ngrams import BUCKETS, hash_ngrams
from core.plain import Plain, require
from core.preprocessing.options import Gram, TextOptions

BLOCK_TEXTS, TEXT_WORK = 1024, 100_000
_MARKS = "".join(c for c in map(chr, range(0x2000)) if unicodedata.category(c) in ("Mn", "Mc"))
_IDEOGRAPHS = "\u3040-\u9fff"


class Ngrams(Plain):
    analyzer: Literal["char", "word"]
    shortest: Gram
    longest: Gram
    keeps_marks: bool = False
    """Whether marks belong to their word. In Hindi or Thai, they are its vowels."""

    @classmethod
    def of(cls, options: TextOptions) -> "Ngrams":
        usual = (3, 5) if options.analyzer == "char" else (1, 2)
        shortest, longest = options.ngram_range or usual
        return cls(analyzer=options.analyzer, shortest=shortest, longest=longest, keeps_marks=True)

    def check(self, buckets: Array) -> None:
        require(buckets.ndim == 1 and self.shortest <= self.longest, "no n-grams")
        require(((buckets >= 0) & (buckets < BUCKETS)).all(), "a bucket is out of range")

    def frequencies(self, texts: Sequence[str]) -> csr_array:
        """(texts, buckets): 1 + log of each count."""
        folded = [unicodedata.normalize("NFKC", t).casefold().replace("_", " ") for t in texts]
        marks = _MARKS if self.keeps_marks else ""
        if self.analyzer == "word":
            letter = rf"[^\W{_IDEOGRAPHS}]" + (f"|[{marks}]" if marks else "")
            word = re.compile(f"[{_IDEOGRAPHS}]|(?:{letter})+")
            pieces = [b"".join(map(_word_unit, word.findall(text))) for text in folded]
        else:
            between_words = re.compile(rf"[^\w{marks}]+")
            # A space on each side lets an n-gram mark a word's start or end.
            spaced = (" " + between_words.sub(" \0 ", text) + " " for text in folded)
            pieces = [text.replace("  ", " ").encode("utf-32-le") for text in spaced]
        starts = np.cumsum([0, *map(len, pieces)]) // 4
        units = np.frombuffer(b"".join(pieces), "<u4")
        found, bounds = hash_ngrams(units, starts, self.shortest, self.longest)
        counts = csr_array((np.ones(len(found), np.float32), found, bounds), (len(texts), BUCKETS))
        counts.sum_duplicates()
        counts.data = 1 + np.log(counts.data)
        return counts


def _word_unit(word: str) -> bytes:
    """A number past every character's, so that it is not taken for an ideograph or a break."""
    return (zlib.crc32(word.encode()) | 1 << 31).to_bytes(4, "little")


def kept_buckets(counts: csr_array, min_df: int, most: int) -> tuple[Array, Floats]:
    """The `most` commonest buckets of those in `min_df` texts, and their inverse frequencies."""
    seen, occurs_in = np.unique(counts.indices, return_counts=True)
    common = np.count_nonzero(occurs_in >= min_df)
    kept = np.sort(np.argsort(-occurs_in, kind="stable")[: min(common, most)])
    return seen[kept], rarity_of(occurs_in[kept], counts.shape[0])


def rarity_of(occurs_in: Array, texts: int) -> Floats:
    return np.asarray(np.log((1 + texts) / (1 + occurs_in)) + 1)


def places_of(buckets: Array) -> Array:
    """Each bucket's column, counted from 1, or 0 for one that is not kept."""
    places = np.zeros(BUCKETS, np.int32)
    places[buckets] = np.arange(1, len(buckets) + 1)
    return places


def kept_columns(counts: csr_array, places: Array, width: int) -> csr_array:
    columns = places[counts.indices]
    entries = (counts.data * (columns > 0), np.maximum(columns - 1, 0), counts.indptr.copy())
    (kept := csr_array(entries, (counts.shape[0], width))).eliminate_zeros()
    return kept
