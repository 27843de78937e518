"""The words that mark each cluster's texts."""

import re
from collections import Counter
from itertools import chain

import numpy as np
import polars as pl
from scipy import sparse

from core.arrays import Array, Floats, Mask
from core.segments.groups import Sample

_IDEOGRAPHS = "\u3040-\u9fff"
# Chinese and Japanese have no spaces, so each pair of characters stands for a word.
_TERM = re.compile(rf"(?=([{_IDEOGRAPHS}]{{2}}))|([^\W_{_IDEOGRAPHS}]{{2,30}})")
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
_MOST_TERMS, _MOST_CHARACTERS, _STEM = 5000, 5000, 4


class Terms:
    """Which words each sampled text holds. A word of just one text is left out."""

    def __init__(self, texts: pl.Series, sample: Sample, groups: int) -> None:
        some = texts.gather(sample.rows).str.slice(0, _MOST_CHARACTERS)
        found = [terms_of(text) for text in some.fill_null("").str.to_lowercase()]
        counts = Counter(chain.from_iterable(found))
        self.words = [word for word, count in counts.most_common(_MOST_TERMS) if count > 1]
        place_of = {word: place for place, word in enumerate(self.words)}
        places = [[place_of[word] for word in own if word in place_of] for own in found]
        indices = np.fromiter(chain.from_iterable(places), np.int64)
        entries = np.ones(len(indices)), indices, np.cumsum([0, *map(len, places)])
        self.held = sparse.csr_array(entries, (len(found), len(self.words)))
        self._sample, weights = sample, sample.weights * some.is_not_null().to_numpy()
        owners = weights, (sample.places, np.arange(len(found)))
        self.counts = sparse.csr_array(owners, (groups, len(found))) @ self.held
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


def containing(texts: pl.Series, words: list[str]) -> Mask:
    """Words are letters and digits alone, so they need no escaping."""
    patterns = [
        word if re.match(f"[{_IDEOGRAPHS}]", word) else f"(?:^|{_BREAK}){word}(?:$|{_BREAK})"
        for word in words
    ]
    return texts.str.to_lowercase().str.contains("|".join(patterns)).fill_null(False).to_numpy()


def terms_of(text: str) -> list[str]:
    words = dict.fromkeys(pair or word for pair, word in _TERM.findall(text))
    return [word for word in words if word not in _FUNCTION_WORDS and not word.isdigit()]


def _alike(one: str, other: str) -> bool:
    shorter = min(len(one), len(other))
    stem = max(_STEM, shorter - 2)
    overlap = len(one) == len(other) == 2 and not one.isascii() and bool(set(one) & set(other))
    return overlap or (shorter >= _STEM and one[:stem] == other[:stem])
