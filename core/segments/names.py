"""A short name for each cluster: its main trait, and what tells it from others with that."""

from collections import Counter, defaultdict

import numpy as np

from core.arrays import Array, Floats
from core.segments.centres import Described
from core.segments.rfm_names import rfm_names
from core.segments.wording import short_names

_NOTABLE, _WORTH_ADDING, _STILL_ALIKE, _TELLING = 0.25, 0.4, 0.7, 0.3
_CANDIDATES, _RIVALS, _USUAL_TRAITS, _MOST_PARTS = 12, 60, 2, 3
_LONG, _LONGEST, _SAME_THING = 52, 60, 0.97
_LEAST_RANK_GAP, _NEARLY_ALL = 0.08, 0.8
_COMPARED = {"high": "higher", "low": "lower", "late": "later", "early": "earlier"}


def name_clusters(described: list[Described], shares: list[float]) -> list[str]:
    """Names are distinct: a shared one gains a comparison, and at last a letter."""
    if len(shares) == 1 and shares[0] >= _NEARLY_ALL:
        return ["All rows" if shares[0] == 1 else "Most rows"]
    namer = _Namer(described, len(shares))
    usual = rfm_names(namer.standings, len(described)) if len(shares) > 1 else None
    parts = [[name] for name in usual] if usual else namer.parts()
    for _ in range(2):
        twins = defaultdict(list)
        for cluster, own in enumerate(parts):
            twins[frozenset(own)].append(cluster)
        for clusters in twins.values():
            namer.tell_apart(clusters, parts)
    plain = "Typical" if namer.columns else "Cluster"
    names = [namer.capitalised(", ".join(own)) or plain for own in parts]
    uses, seen = Counter(names), Counter[str]()
    for cluster, name in enumerate(names):
        seen[name] += 1
        if name == "Cluster":
            names[cluster] = f"Cluster {_letters(cluster)}"
        elif uses[name] > 1:
            names[cluster] = f"{name} ({_letters(seen[name] - 1)})"
    return names


def _letters(number: int) -> str:
    """A, B and so on, since a number would be taken for the cluster's id."""
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


class _Namer:
    def __init__(self, described: list[Described], k: int) -> None:
        self.columns = [column for column in described if column.traits]
        self.standings = [column.standing for column in described if column.standing]
        self.titles = short_names([column.name for column in described])
        self.strengths = np.array(
            [[trait.strength for trait in column.traits] for column in self.columns]
        ).reshape(len(self.columns), k)
        # Equal sides get equal numbers, so that clusters compare as arrays.
        numbers: dict[object, int] = {}
        self.sides = np.array(
            [[numbers.setdefault(t.side, len(numbers)) for t in c.traits] for c in self.columns]
        ).reshape(len(self.columns), k)

    def parts(self) -> list[list[str]]:
        """In each round, every cluster weighs its next trait."""
        k = self.strengths.shape[1]
        ranked = np.argsort(-self.strengths.T, kind="stable")[:, :_CANDIDATES]
        strengths = np.take_along_axis(self.strengths.T, ranked, 1)
        fits, left = self._fits(ranked, strengths), strengths > _NOTABLE
        rivals = 1 - np.eye(k, fits.shape[2])
        parts: list[dict[int, str]] = [{} for _ in range(k)]
        while len(going := np.flatnonzero(left.any(axis=1))):
            own = rivals[going]
            telling = ((1 - fits[going]) * own[:, None]).sum(axis=2)
            telling /= np.maximum(own.sum(axis=1, keepdims=True), 0.3)
            taken = np.array([[len(parts[cluster])] for cluster in going.tolist()])
            places = (left[going] * strengths[going] * (1 + taken * 1.5 * telling)).argmax(axis=1)
            left[going, places] = False
            needs = (own.max(axis=1) > _STILL_ALIKE) & (telling[range(len(own)), places] > _TELLING)
            turns = (part.tolist() for part in (going, places, ranked[going, places], needs))
            for cluster, place, best, needed in zip(*turns, strict=True):
                if any(self._are_one_thing(best, at) for at in parts[cluster]):
                    continue
                if text := self._addition(parts[cluster], cluster, best, needed):
                    parts[cluster][best] = text
                    rivals[cluster] *= fits[cluster, place]
                if not text or len(parts[cluster]) == _MOST_PARTS:
                    left[cluster] = False
        # In the table's order, so that names are easy to compare.
        return [[own[at] for at in sorted(own)] for own in parts]

    def _addition(self, parts: dict[int, str], cluster: int, at: int, needed: bool) -> str | None:
        """A trait's words, unless the name is better without them."""
        name, _, traits, _ = self.columns[at]
        text = traits[cluster].pattern.format(self.titles[name])
        long = len(", ".join([*parts.values(), text])) > (_LONGEST if needed else _LONG)
        spare = not needed and (
            traits[cluster].strength < _WORTH_ADDING or len(parts) == _USUAL_TRAITS
        )
        return None if parts and (long or spare) else text

    def _are_one_thing(self, one: int, other: int) -> bool:
        """As an age does a year of birth."""
        first, second = self.columns[one].standing, self.columns[other].standing
        return bool(first and second and abs(first.correlation(second)) > _SAME_THING)

    def _fits(self, columns: Array, strengths: Floats) -> Floats:
        """(k, traits, rivals): how true a cluster's traits are of the first ones, from 0 to 1."""
        ratios = 1.3 * self.strengths[columns, :_RIVALS] / strengths.clip(_NOTABLE)[..., None]
        own_sides = np.take_along_axis(self.sides.T, columns, 1)
        same = self.sides[columns, :_RIVALS] == own_sides[..., None]
        return np.asarray(ratios.clip(0, 1) * same)

    def tell_apart(self, clusters: list[int], parts: list[list[str]]) -> None:
        """Mark the two ends of the column in which clusters of one name differ most."""
        if len(clusters) < 2 or not self.standings or len(parts[clusters[0]]) > _MOST_PARTS:
            return
        standing = max(self.standings, key=lambda own: np.ptp(own.ranks[clusters]))
        ranks = standing.ranks[clusters]
        if np.ptp(ranks) < _LEAST_RANK_GAP:
            return
        up, down = ("late", "early") if standing.is_time else ("high", "low")
        ends = [(clusters[ranks.argmax()], up), (clusters[ranks.argmin()], down)]
        title = self.titles[standing.column.name]
        for cluster, word in ends:
            if (said := f"{word} {title}") in parts[cluster]:
                parts[cluster][parts[cluster].index(said)] = f"very {said}"
                return
        for cluster, word in ends:
            parts[cluster].append(f"{_COMPARED[word]} {title}")

    def capitalised(self, name: str) -> str:
        """A column's name keeps its case."""
        return name if name.split(":")[0] in self.titles.values() else name[:1].upper() + name[1:]
