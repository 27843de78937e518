import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import ward

from core.algorithms.centres.lloyd import Rows, lloyd, measure, rank
from core.algorithms.centres.sampling import coreset
from core.algorithms.centres.starts import plus_plus
from core.arrays import UNWEIGHTED
from core.kernels.columns import extent_of, first_seen
from core.kernels.ngrams import hash_ngrams
from core.kernels.pool import run_each
from core.kernels.spans import best_span, tally
from core.kernels.swaps import bisect_all, group_rows, merge_centres, move_rows
from core.kernels.trees import halve_nodes
from core.preprocessing.statistics import quantiles
from core.tables.levels import distinct_cells
from core.tables.table import table_of
from tests.support import groups, squared_distances

seeds = st.integers(0, 2**32)
sizes = st.tuples(st.integers(1, 700), st.integers(1, 21), st.integers(1, 13))


@given(sizes, seeds, st.sampled_from([np.float32, np.float64]))
def test_ranking_equals_brute_force(size, seed, dtype):
    (rows, columns, k), random = size, np.random.default_rng(seed)
    points, centres = (random.normal(1e3, 1, (n, columns)).astype(dtype) for n in (rows, k))
    labels, best, second = rank(points, centres)
    exact = squared_distances(points, centres)
    ordered = np.sort(np.c_[exact, np.full(rows, np.inf)])
    np.testing.assert_allclose(np.c_[best, second], ordered[:, :2], rtol=1e-5)
    np.testing.assert_allclose(exact[np.arange(rows), labels], ordered[:, 0], rtol=1e-5)


@given(sizes, seeds)
def test_a_row_gets_the_same_bits_alone_and_in_a_batch(size, seed):
    (rows, columns, k), random = size, np.random.default_rng(seed)
    points, centres = random.normal(size=(rows, columns)), random.normal(size=(k, columns))
    row = random.integers(rows)
    alone, batch = rank(points[row : row + 1], centres), rank(points, centres)
    assert [part[0] for part in alone] == [part[row] for part in batch]


def plain_lloyd(points, weights, centres, steps):
    for _ in range(steps):
        labels = squared_distances(points, centres).argmin(axis=1)
        centres = [
            np.average(points[labels == j], 0, weights[labels == j]) for j in range(len(centres))
        ]
    return np.array(centres), squared_distances(points, centres).argmin(axis=1)


@given(st.sampled_from([300, 1500, 40_000]), st.integers(1, 9), st.integers(1, 12), seeds)
def test_lloyd_with_bounds_equals_lloyd_without(rows, columns, steps, seed):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(rows, columns)), random.uniform(0.1, 3, rows)
    found = lloyd(Rows(points, weights), points[:5], steps, 0.0)
    centres, labels = plain_lloyd(points, weights, points[:5], steps)
    np.testing.assert_allclose(found.centres, centres, atol=1e-9)
    assert (found.labels == labels).all()
    assert found.inertia == pytest.approx(squared_distances(points, centres).min(axis=1) @ weights)


def test_an_empty_cluster_takes_the_farthest_row():
    points = np.array([[0.0], [1], [2], [10], [11], [50]], np.float32)
    found = lloyd(Rows(points), np.array([[1.0], [10], [-900]]), 10, 0.0)
    assert found.centres.ravel().tolist() == [1, 10.5, 50]


def test_plus_plus_starts_in_every_distant_group():
    points, truth = groups([400, 400, 3, 3, 3], apart=1000)
    for seed in range(10):
        start = plus_plus(Rows(points.astype(np.float32)), 5, np.random.default_rng(seed))
        assert set(truth[squared_distances(start, points).argmin(axis=1)]) == set(range(5))


def test_a_coreset_costs_what_all_the_rows_do():
    random = np.random.default_rng(0)
    rows = Rows(random.lognormal(size=(100_000, 3)).astype(np.float32))
    sample = coreset(rows, measure(rows, rows.points[:4]), 4000, random)
    assert 3500 < len(sample.points) < 4500
    for centres in (rows.points[10:15], rows.points[50:52]):
        assert measure(sample, centres).inertia == pytest.approx(
            measure(rows, centres).inertia, rel=0.06
        )


@given(st.integers(2, 30), seeds)
def test_merging_follows_wards_rule(count, seed):
    random = np.random.default_rng(seed)
    centres, keep = random.normal(size=(count, 3)).astype(np.float32), random.integers(1, count)
    expected = (ward(centres.astype(float))[: count - keep, 2] ** 2 / 2).sum()
    assert merge_centres(centres, np.ones(count), np.ones(count), keep) == pytest.approx(
        expected, rel=1e-4
    )


def test_bisecting_finds_the_two_groups_in_a_cluster_and_their_saving():
    points, truth = groups([300, 100], 5)
    whole = lloyd(Rows(points.astype(np.float32)), points[:1], 5, 0.0)
    cluster = (whole.labels, whole.gaps, whole.centres, whole.masses, whole.costs / 2)
    _, masses, savings = bisect_all(points.astype(np.float32), UNWEIGHTED, *cluster, 4)
    within = sum(points[truth == j].var(axis=0).sum() * size for j, size in enumerate([300, 100]))
    assert sorted(masses) == [100, 300]
    assert savings[0] == pytest.approx(whole.inertia - within, rel=1e-4)


@given(seeds)
def test_moving_rows_keeps_true_means_and_never_raises_the_cost(seed):
    points = np.random.default_rng(seed).normal(size=(40, 6)).astype(np.float32)
    found = lloyd(Rows(points), points[:5], 50, 0.0)
    labels, means = found.labels.copy(), found.centres.astype(float)
    move_rows(points, UNWEIGHTED, np.arange(40), labels, means, found.masses.copy())
    np.testing.assert_allclose(
        means, [points[labels == j].mean(axis=0) for j in range(5)], atol=1e-5
    )
    assert np.square(points - means[labels]).sum() <= found.inertia * (1 + 1e-6)


@given(st.lists(st.integers(0, 6), max_size=50))
def test_grouping_is_a_stable_sort(labels):
    order, bounds = group_rows(np.array(labels, np.int32), 7)
    assert order.tolist() == np.argsort(labels, kind="stable").tolist()
    assert np.diff(bounds).tolist() == [labels.count(label) for label in range(7)]


@given(st.lists(st.tuples(st.floats(-1e3, 1e3), st.integers(1, 4)), min_size=1, max_size=30))
def test_statistics_skip_gaps_and_count_weights_as_repeats(pairs):
    values, weights = np.array([*pairs, (np.nan, 1)]).T.copy()
    repeated, shares = np.repeat(values[:-1], weights[:-1].astype(int)), [0, 0.25, 0.5, 1]
    assert quantiles(values, weights, shares) == pytest.approx(np.quantile(repeated, shares))
    assert quantiles(values, UNWEIGHTED, shares) == pytest.approx(np.nanquantile(values, shares))
    long = np.repeat(values, 2049)
    assert quantiles(long, UNWEIGHTED, shares) == pytest.approx(np.nanquantile(long, shares))
    extent = extent_of(values + 1.7e9)
    assert extent.count == len(pairs)
    assert extent.deviation == pytest.approx(np.nanstd(values), abs=1e-5)


@given(st.lists(st.text("abc\0", max_size=12), min_size=1, max_size=4))
def test_equal_ngrams_and_only_those_share_a_bucket(texts):
    units = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    buckets, _ = hash_ngrams(units, np.cumsum([0, *map(len, texts)]), 2, 3)
    grams = [
        t[at : at + n] for t in texts for at in range(len(t)) for n in (2, 3) if at + n <= len(t)
    ]
    pairs = set(zip([gram for gram in grams if "\0" not in gram], buckets.tolist(), strict=True))
    assert len(pairs) == len({gram for gram, _ in pairs}) == len({bucket for _, bucket in pairs})


def test_the_pool_keeps_order_nests_and_passes_on_errors(threads):
    threads(3)
    meeting = threading.Barrier(3, timeout=20)
    assert sorted(run_each(lambda _: meeting.wait(), range(3), np.inf)) == [0, 1, 2]
    nested = run_each(lambda a: run_each(lambda b: a * b, range(4), np.inf), range(5), np.inf)
    assert nested == [[a * b for b in range(4)] for a in range(5)]
    with pytest.raises(ZeroDivisionError):
        run_each(lambda n: 1 / n, [3, 2, 1, 0], np.inf)


@pytest.mark.parametrize("rows", [700, 13_001])
def test_lloyd_on_wide_rows_equals_lloyd_without_bounds(rows):
    random = np.random.default_rng(rows)
    points = random.normal(size=(rows, 3)) @ random.normal(size=(3, 130))
    weights = random.uniform(0.1, 3, rows)
    found = lloyd(Rows(points, weights), points[:17], 6, 0.0)
    centres, labels = plain_lloyd(points, weights, points[:17], 6)
    np.testing.assert_allclose(found.centres, centres, atol=1e-9)
    assert (found.labels == labels).all()


@given(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 9).map(lambda n: (n << 40) + 2**40 - 1)))
def test_hashes_are_numbered_as_a_dict_would(hashes):
    firsts, places = first_seen(np.array(hashes, np.uint64))
    distinct = list(dict.fromkeys(hashes))
    assert firsts.tolist() == list(map(hashes.index, distinct))
    assert places.tolist() == list(map(distinct.index, hashes))


@given(
    st.sampled_from(
        [st.text(), st.integers(-9, 9), st.floats(allow_nan=False), st.booleans()]
    ).flatmap(lambda cell: st.lists(cell, min_size=1)),
    st.booleans(),
    st.sampled_from([50, 1500]),
)
def test_distinct_cells_are_in_order_and_give_back_the_column(values, has_null, rows):
    cells = ((values + [None] * has_null) * rows)[:rows]
    distinct, places = distinct_cells(table_of(["a"], [pl.Series(cells)], "arrow"), "a")
    assert distinct == [None, *sorted({*cells} - {None})]
    assert [distinct[place] for place in places] == cells


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=300), st.sampled_from([2, 32, 128]))
def test_halving_puts_each_nodes_lower_rows_first(values, size):
    keys = np.arange(len(values))
    halve_nodes(np.array(values, float)[:, None], keys, size)
    for start in range(0, len(values), size):
        rows = (keys[start : start + size] & 0xFFFFFFFF).tolist()
        expected = sorted(range(start, start + len(rows)), key=values.__getitem__)
        assert set(rows[: size // 2]) == set(expected[: size // 2])
        assert set(rows) == set(expected)


@given(st.integers(1, 14), seeds, st.sampled_from([0.0, 0.05]))
def test_the_best_span_equals_brute_force(count, seed, worth):
    random = np.random.default_rng(seed)
    codes = random.integers(count + 1, size=60).astype(np.int32)
    rows, weights = np.flatnonzero(random.random(60) < 0.6), random.uniform(1, 5, 60)
    hits = weights * (random.random(60) < random.random(count + 1)[codes])
    wanted, own = hits.sum() + 1, codes[rows]
    tallies = tally(codes, count, rows, hits[rows], (weights - hits)[rows])
    found, present = best_span(tallies, wanted, worth), np.unique(own[own < count])

    def score(start, stop):
        met = rows[np.isin(own, present[start:stop])]
        return 2 * hits[met].sum() / (wanted + weights[met].sum())

    ends = range(len(present) + 1)
    one_end = max(max(score(0, end), score(end, None)) for end in ends)
    two_ends = max(score(start, stop) for start in ends for stop in ends)
    assert found.codes.tolist() == present.tolist()
    assert found.score == pytest.approx(two_ends if two_ends > one_end + worth else one_end)
    assert found.score == pytest.approx(score(found.start, found.stop))
