"""The words that mark each cluster's texts."""

import re
from collections.abc import Iterable
from itertools import islice
from unicodedata import category

import numpy as np
import polars as pl
from scipy import sparse

from core.arrays import Array, Floats, Mask
from core.segments.groups import Sample
from core.tables.cells import each_once

_IDEOGRAPHS = "\u3040-\u9fff"
_JOINERS, _EMOJI_STYLES = "\u200c\u200d", "\ufe0e\ufe0f"
# Vowel signs, joiners and the ₂ of CO₂ are parts of a word.
_LETTER = rf"[\p{{L}}\p{{N}}\p{{Mn}}\p{{Mc}}{_JOINERS}--{_IDEOGRAPHS}{_EMOJI_STYLES}]"
_TERM, _BREAK = rf"[{_IDEOGRAPHS}]{{2}}|{_LETTER}{{2,}}", f"[^{_LETTER}]"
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
_MOST_MARKS, _MOST_TRIED = 20, 80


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
        held = held[:, list(kept)]
        self.has_words: Mask = np.diff(held.indptr) > 0
        self.holders = held.T.tocsr()
        """(terms, sampled rows)"""
        owners = np.ones(len(some)), (sample.places, np.arange(len(some)))
        self._texts = sparse.csr_array(owners, (groups, len(some))) @ held
        self._weights = np.zeros(groups)
        self._weights[sample.places] = sample.weights
        present = some.is_not_null().to_numpy()
        self.sizes: Array = np.bincount(sample.places, present, groups) * self._weights
        self.totals: Floats = self._weights @ self._texts
        self._marks: dict[int, list[int]] = {}

    def _texts_in(self, place: int) -> Array:
        """How many of a group's sampled texts hold each word."""
        own = slice(*self._texts.indptr[place : place + 2])
        return np.bincount(self._texts.indices[own], self._texts.data[own], len(self.words))

    def counts_in(self, place: int) -> Floats:
        return np.asarray(self._texts_in(place) * self._weights[place])

    def marking(self, place: int, most: int = _MOST_MARKS) -> list[int]:
        """The words that are common in a group and rare outside it, one for each stem."""
        if place not in self._marks:
            self._marks[place] = self._find_marks(place)
        return self._marks[place][:most]

    def _find_marks(self, place: int) -> list[int]:
        texts, size = self._texts_in(place), self.sizes[place]
        counts = texts * self._weights[place]
        inside = counts / max(size, 1)
        outside = (self.totals - counts) / max(self.sizes.sum() - size, 1)
        scores = (inside - outside) * np.log1p(inside / (outside + 0.01))
        repeated = texts > min(1, size - 1)
        telling = np.flatnonzero(repeated & (inside > 1.2 * outside))
        chosen: dict[int, str] = {}
        for term in telling[np.argsort(-scores[telling], kind="stable")[:_MOST_TRIED]].tolist():
            word = self.words[term]
            if not any(_alike(word, other) for other in chosen.values()):
                chosen[term] = word
            if len(chosen) == _MOST_MARKS:
                break
        return list(chosen)

    def rows_with(self, term: int) -> Array:
        return np.asarray(self.holders.indices[slice(*self.holders.indptr[term : term + 2])])

    def any_of(self, terms: list[int]) -> Mask:
        """Whether each sampled text holds one of them."""
        held = np.zeros(len(self.has_words), np.bool_)
        for term in terms:
            held[self.rows_with(term)] = True
        return held


def _held_terms(texts: pl.Series) -> tuple[pl.Series, sparse.csr_array]:
    """Each term once, and a 1 for each text that holds it."""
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
    choices = [re.escape(word) for word in words if _is_pair(word)]
    if spaced := "|".join(re.escape(word) for word in words if not _is_pair(word)):
        choices.append(f"(?:^|{_BREAK})(?:{spaced})(?:$|{_BREAK})")
    lower = texts.str.to_lowercase()
    # Finding the bare letters is four times as fast, and rules out most texts.
    held = lower.str.contains("|".join(map(re.escape, words))).fill_null(False)
    found = held.to_numpy(writable=True)
    found[held.to_numpy()] = lower.filter(held).str.contains("|".join(choices)).to_numpy()
    return found


def words_in(text: str, words: Iterable[str]) -> list[str]:
    """`containing` for one text, which is too little to repay a query."""
    lower = text.lower()
    whole = re.sub(rf"[\W_{_IDEOGRAPHS}]", _as_break, lower).split()
    return [word for word in words if word in (lower if _is_pair(word) else whole)]


def _as_break(found: re.Match[str]) -> str:
    """`re` has no class for vowel signs, and takes them for breaks."""
    sign = found[0]
    is_letter = category(sign) in ("Mn", "Mc") or sign in _JOINERS
    return sign if is_letter and sign not in _EMOJI_STYLES and not _is_pair(sign) else " "


def _is_pair(word: str) -> bool:
    return _IDEOGRAPHS[0] <= word[0] <= _IDEOGRAPHS[-1]


def _alike(one: str, other: str) -> bool:
    if len(one) == 2:
        return len(other) == 2 and not one.isascii() and bool(set(one) & set(other))
    if one[:_STEM] != other[:_STEM]:
        return False
    stem = min(len(one), len(other)) - 2
    return one[:stem] == other[:stem]
