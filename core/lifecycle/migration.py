"""Two labellings of the same rows: which clusters answer to which, and who moved."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from core.arrays import NOISE, Array, Floats, Labels
from core.model import Assignment
from core.summary import Match, MemberMoves, Merge, Migration, Move, Split
from core.tables.table import as_series

# A flow takes part in a split or a merge when it is this share of the larger cluster.
_NOTABLE = 0.2
# A cluster answers to an old one that gave this share of its rows...
_OF_THE_NEW = 0.25
# ...or a smaller share, if that was most of the old one.
_OF_THE_OLD, _AT_LEAST = 0.5, 0.05
_MOST_MOVES = 10_000


class Flows(NamedTuple):
    """How many rows had each pair of labels. Pairs with no rows are left out."""

    before: Array
    after: Array
    rows: Floats

    @classmethod
    def between(cls, before: Labels, after: Labels, weights: Floats | None = None) -> "Flows":
        width = int(after.max(initial=0)) + 2
        pairs = (before + np.int64(1)) * width + (after + 1)
        if pairs.max(initial=0) < 4 * len(pairs):
            totals = np.bincount(pairs, weights)
            present = np.arange(len(totals))
        else:
            present, places = np.unique(pairs, return_inverse=True)
            totals = np.bincount(places, weights, len(present))
        left, joined = np.divmod(present[totals > 0], width)
        return cls(left - 1, joined - 1, totals[totals > 0].astype(np.float64))

    def shares_of(self, side: Array) -> Floats:
        """Each flow as a share of its cluster on that side."""
        return np.asarray(self.rows / np.bincount(side + 1, self.rows)[side + 1])

    @property
    def in_clusters(self) -> Array:
        return np.asarray((self.before > NOISE) & (self.after > NOISE))

    def matches(self) -> dict[int, int]:
        """The old cluster of each new one that has any, so that the most rows keep theirs."""
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        of_old, of_new = self.shares_of(self.before), self.shares_of(self.after)
        firm = (of_new >= _OF_THE_NEW) | ((of_old >= _OF_THE_OLD) & (of_new >= _AT_LEAST))
        if not (firm := firm & self.in_clusters).any():
            return {}
        olds, left = np.unique(self.before[firm], return_inverse=True)
        news, joined = np.unique(self.after[firm], return_inverse=True)
        # Each old cluster also has a partner of its own that stands for none.
        each = np.arange(len(olds))
        gains = np.append(1 + self.rows[firm] / self.rows.sum(), np.ones(len(olds)))
        ends = np.append(left, each), np.append(joined, len(news) + each)
        graph = sparse.csr_array((gains, ends))
        pairs = zip(*min_weight_full_bipartite_matching(graph, maximize=True), strict=True)
        return {int(news[new]): int(olds[old]) for old, new in pairs if new < len(news)}

    def majorities(self) -> dict[int, int]:
        """The old cluster of each new one, where each has most of the other's rows."""
        mutual = np.minimum(self.shares_of(self.before), self.shares_of(self.after)) > 0.5
        mutual &= self.in_clusters
        return dict(zip(self.after[mutual].tolist(), self.before[mutual].tolist(), strict=True))

    def moves(self) -> list[Move]:
        shares, largest = self.shares_of(self.before), np.argsort(-self.rows, kind="stable")
        return [
            Move(before=self.before[at], after=self.after[at], rows=self.rows[at], share=shares[at])
            for at in np.sort(largest[:_MOST_MOVES])
        ]

    def share(self, flows: Array | list[bool]) -> float:
        return float(self.rows[flows].sum() / self.rows.sum())

    def adjusted_rand(self) -> float:
        both, old, new = (
            float((rows * (rows - 1)).sum())
            for rows in (
                self.rows,
                np.bincount(self.before + 1, self.rows),
                np.bincount(self.after + 1, self.rows),
            )
        )
        chance = old * new / max(1.0, self.rows.sum() * (self.rows.sum() - 1))
        return (both - chance) / span if (span := (old + new) / 2 - chance) > 0 else 1.0

    def fans(self, hubs: Array, spokes: Array) -> dict[int, list[int]]:
        """The clusters of one side that have notable flows with several of the other."""
        # A flow that is most of the cluster at its other end counts, however small it is here.
        notable = (self.shares_of(hubs) >= _NOTABLE) | (self.shares_of(spokes) > _OF_THE_OLD)
        found = defaultdict(list)
        for at in np.flatnonzero(notable & self.in_clusters):
            found[int(hubs[at])].append(int(spokes[at]))
        return {hub: ends for hub, ends in sorted(found.items()) if len(ends) > 1}


def migration_of(
    flows: Flows, matches: dict[int, int], old_ids: list[int], new_ids: list[int]
) -> Migration:
    """`matches` gives the old id of each new one that has any."""
    partner_of = matches | {NOISE: NOISE}
    partners = np.array([partner_of.get(id_, NOISE - 1) for id_ in flows.after.tolist()])
    splits, merges = flows.fans(flows.before, flows.after), flows.fans(flows.after, flows.before)
    return Migration(
        n_rows=flows.rows.sum(),
        same_id=flows.share(flows.before == flows.after),
        agreement=flows.share(flows.before == partners),
        ari=flows.adjusted_rand(),
        matches=[Match(before=old, after=new) for new, old in sorted(matches.items())],
        new=sorted(set(new_ids) - matches.keys()),
        retired=sorted(set(old_ids) - set(matches.values())),
        splits=[Split(before=old, after=new) for old, new in splits.items()],
        merges=[Merge(before=old, after=new) for new, old in merges.items()],
        moves=flows.moves(),
    )


def shared_members(before: Assignment, after: Assignment) -> tuple[Array, Array] | None:
    """The row numbers in each of the ids that both have, and have just once."""
    if before.ids is None or after.ids is None:
        return None
    old, new = (
        pl.DataFrame({"id": (ids if isinstance(ids, pl.Series) else as_series(ids))})
        .cast(pl.String)
        .with_row_index(side)
        .unique("id", keep="none")
        for side, ids in (("old", before.ids), ("new", after.ids))
    )
    both = old.join(new, on="id").sort("new")
    return (both["old"].to_numpy(), both["new"].to_numpy()) if len(both) else None


def member_moves(before: Assignment, after: Assignment) -> MemberMoves | None:
    if (shared := shared_members(before, after)) is None:
        return None
    flows, n = Flows.between(before.labels[shared[0]], after.labels[shared[1]]), len(shared[0])
    return MemberMoves(
        n_rows=n,
        same_id=flows.share(flows.before == flows.after),
        joined=len(after.labels) - n,
        left=len(before.labels) - n,
        moves=flows.moves(),
    )
