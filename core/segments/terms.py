"""The words that mark each cluster's texts."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl
from scipy import sparse

from core.arrays import Array, Floats, Mask
from core.segments.groups import Sample
from core.tables.cells import each_once

_IDEOGRAPHS = "\u3040-\u9fff"
_TERM = rf"[{_IDEOGRAPHS}]{{2}}|[^\W_{_IDEOGRAPHS}]{{2,}}"
_BREAK = rf"[\W_{_IDEOGRAPHS}]"
_FUNCTION_WORDS = frozenset(
    """about after again all also am an and any are aren as at be because been before being but by
    can cannot could couldn did didn do does doesn doing don for from get got had has hasn have
    haven having he her here him his how if in into is isn it its just like ll me more much my no
    not now of on or our out please re she should so some still than that the their them then there
    these they this those to too us ve very was wasn we were what when where which who why will
    with won would yet you your
    al con de del el en es la las lo los mi para por que se su un una
    au aux ce des du est et il je le les ne pas pour qui sur une
    auf das dem den der die ein eine für ich im ist mit nicht sie und von zu""".split()
)
_MOST_TERMS, _MOST_CHARACTERS, _LONGEST_WORD, _STEM = 5000, 5000, 30, 4


class Terms:
    """Which words each sampled text holds. A word of just one text is left out."""

    def __init__(self, texts: pl.Series, sample: Sample, groups: int) -> None:
        some = texts.gather(sample.rows).str.slice(0, _MOST_CHARACTERS)
        terms, held = _held_terms(some.fill_null(""))
        counts = np.bincount(held.indices, minlength=len(terms))
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
        ranked = zip(commonest.tolist(), terms[commonest].to_list(), strict=True)
        kept = dict(islice(((at, term) for at, term in ranked if _is_word(term)), _MOST_TERMS))
        self.words: list[str] = list(kept.values())
        self.held = held[:, list(kept)]
        self._sample, weights = sample, sample.weights * some.is_not_null().to_numpy()
        owners = weights, (sample.places, np.arange(len(some)))
        self.counts = sparse.csr_array(owners, (groups, len(some))) @ self.held
        self.sizes: Array = np.bincount(sample.places, weights, groups)
        self.totals: Floats = self.counts.sum(axis=0)

    def counts_in(self, place: int) -> Floats:
        return np.asarray(self.counts[[place]].toarray()[0])

    def marking(self, place: int, most: int) -> list[int]:
        """The words that are common in a group and rare outside it, one for each stem."""
        counts, size = self.counts_in(place), self.sizes[place]
        inside = counts / max(size, 1)
        outside = (self.totals - counts) / max(self.sizes.sum() - size, 1)
        scores = (inside - outside) * np.log1p(inside / (outside + 0.01))
        repeated = self.held[self._sample.places == place].sum(axis=0) > min(1, size - 1)
        chosen: list[int] = []
        for term in np.argsort(-scores * repeated, kind="stable")[: 4 * most].tolist():
            fresh = not any(_alike(self.words[term], self.words[other]) for other in chosen)
            if fresh and repeated[term] and inside[term] > 1.2 * outside[term]:
                chosen.append(term)
            if len(chosen) == most:
                break
        return chosen

    def presence(self, terms: list[int]) -> Array:
        """(terms, sampled rows)"""
        return np.asarray(self.held[:, terms].toarray().T > 0)


def _held_terms(texts: pl.Series) -> tuple[pl.Series, sparse.csr_array]:
    """Each term once, and a 1 for each text that holds it. In polars, vowel signs are letters."""
    # Chinese and Japanese have no spaces, so each pair of characters stands for a word.
    paired = texts.str.to_lowercase().str.replace_all(f"[{_IDEOGRAPHS}]", "$0 $0")
    found = paired.str.extract_all(_TERM)
    terms, places = each_once(found.explode(empty_as_null=False))
    bounds = np.append(0, found.list.len().to_numpy().cumsum(dtype=np.intp))
    held = sparse.csr_array((np.ones(len(places)), places, bounds), (len(texts), len(terms)))
    held.sum_duplicates()
    return terms, held.sign()


def _is_word(term: str) -> bool:
    return len(term) <= _LONGEST_WORD and term not in _FUNCTION_WORDS and not term.isdigit()


def containing(texts: pl.Series, words: list[str]) -> Mask:
    pattern = "|".join(map(_as_whole_word, words))
    return texts.str.to_lowercase().str.contains(pattern).fill_null(False).to_numpy()


def words_in(text: str, words: Iterable[str]) -> list[str]:
    lower = text.lower()
    return [word for word in words if word in lower and re.search(_as_whole_word(word), lower)]


def _as_whole_word(word: str) -> str:
    plain = re.escape(word)
    return plain if re.match(f"[{_IDEOGRAPHS}]", word) else f"(?:^|{_BREAK}){plain}(?:$|{_BREAK})"


def _alike(one: str, other: str) -> bool:
    shorter = min(len(one), len(other))
    stem = max(_STEM, shorter - 2)
    overlap = len(one) == len(other) == 2 and not one.isascii() and bool(set(one) & set(other))
    return overlap or (shorter >= _STEM and one[:stem] == other[:stem])
