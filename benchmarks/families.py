"""Generated point sets with known groups. The label -1 is noise, which no score counts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from sklearn import datasets

Labelled = tuple[np.ndarray, np.ndarray]


def _joined(*parts: np.ndarray) -> Labelled:
    return np.vstack(parts), np.repeat(range(len(parts)), [len(part) for part in parts])


def _in_noise(r: Generator, labelled: Labelled, share: float, margin: float = 0.1) -> Labelled:
    points, truth = labelled
    count, room = int(share * len(points)), margin * np.ptp(points, axis=0)
    noise = r.uniform(points.min(0) - room, points.max(0) + room, (count, points.shape[1]))
    return np.vstack([points, noise]), np.r_[truth, np.full(count, -1)]


def _centres(r: Generator, k: int, columns: int, apart: float) -> list[np.ndarray]:
    """Each lies a little over `apart` from its nearest."""
    centres = [np.zeros(columns)]
    while len(centres) < k:
        step = r.normal(size=columns)
        step *= apart * r.uniform(1, 1.4) / np.linalg.norm(step)
        centre = centres[r.integers(len(centres))] + step
        if np.linalg.norm(centres - centre, axis=1).min() >= apart:
            centres.append(centre)
    return centres


def _groups(
    r: Generator, sizes: Sequence[int], columns: int, apart: float, stretch: float = 1
) -> Labelled:
    """Gaussians of deviation 1 along one random axis, and down to 1 / `stretch` along others."""
    scales = np.geomspace(1, 1 / stretch, columns)
    turns = (np.linalg.qr(r.normal(size=(columns, columns)))[0] for _ in sizes)
    parts = zip(_centres(r, len(sizes), columns, apart), sizes, turns, strict=True)
    return _joined(*(at + r.normal(size=(n, columns)) * scales @ turn for at, n, turn in parts))


def _bent(labelled: Labelled, bend: Callable[[np.ndarray], np.ndarray]) -> Labelled:
    return bend(labelled[0]), labelled[1]


def _blob(r: Generator, n: int, at: Sequence[float], spread: float | Sequence[float]) -> np.ndarray:
    return r.normal(at, spread, (n, len(at)))


def _box(r: Generator, n: int, x: float, y: float, width: float, height: float) -> np.ndarray:
    return r.uniform((x, y), (x + width, y + height), (n, 2))


def _arc(
    r: Generator,
    n: int,
    radius: float,
    blur: float,
    at: Sequence[float] = (0, 0),
    turns: Sequence[float] = (0, 1),
) -> np.ndarray:
    angles = 2 * np.pi * r.uniform(*turns, n)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + _blob(r, n, at, blur)


def _disc(r: Generator, n: int, radius: float, at: Sequence[float]) -> np.ndarray:
    return _arc(r, n, radius, 0) * np.sqrt(r.random((n, 1))) + at


def _moons(r: Generator, n: int, blur: float, other: int | None = None) -> Labelled:
    upper = _arc(r, n, 1, blur, turns=(0, 0.5))
    return _joined(upper, _arc(r, other or n, 1, blur, (1, 0.5), (0.5, 1)))


def _spirals(r: Generator, arms: int, n: int, blur: float = 0.012) -> Labelled:
    along = np.sqrt(r.uniform(0.05, 1, (arms, n)))
    places = along * np.exp(2j * np.pi * (1.5 * along + np.arange(arms)[:, None] / arms))
    return _joined(*(np.c_[arm.real, arm.imag] + _blob(r, n, (0, 0), blur) for arm in places))


def _waves(r: Generator, count: int, n: int) -> Labelled:
    xs = r.uniform(0, 12, (count, n))
    return _joined(*(np.c_[x, np.sin(x) + r.normal(2 * at, 0.15, n)] for at, x in enumerate(xs)))


def _links(r: Generator) -> Labelled:
    one, other = (np.c_[_arc(r, 500, 1, 0.08), r.normal(0, 0.08, 500)] for _ in range(2))
    return _joined(one, other[:, [0, 2, 1]] + (1, 0, 0))


def _shell(r: Generator) -> Labelled:
    shell = r.normal(size=(500, 3))
    return _joined(
        5 * shell / np.linalg.norm(shell, axis=1)[:, None], _blob(r, 300, (0, 0, 0), 0.6)
    )


def _medley(r: Generator, times: int = 1) -> Labelled:
    return _joined(
        _arc(r, 500 * times, 3, 0.18),
        _disc(r, 200 * times, 1.3, (0, 0)),
        _box(r, 400 * times, 4.3, -3, 1, 7),
        _box(r, 300 * times, -3, -5.2, 8, 0.9),
        _arc(r, 300 * times, 2, 0.18, (8.5, 0), (0.2, 0.8)),
        _disc(r, 100 * times, 0.8, (8.7, 0)),
    )


def _bridged(r: Generator) -> Labelled:
    points, truth = _joined(
        *(_disc(r, n, size, at) for n, size, at in [(300, 3, (0, 0)), (150, 2, (6.5, 0))]),
        *(_disc(r, n, size, at) for n, size, at in [(60, 1.2, (0, 6)), (200, 2.5, (7, 7))]),
    )
    return np.vstack([points, _box(r, 10, 3, -0.2, 1.5, 0.4)]), np.r_[truth, [-1] * 10]


def _bundled(load: Callable[..., Labelled]) -> Callable[[Generator], Labelled]:
    def drawn(r: Generator) -> Labelled:
        points, truth = load(return_X_y=True)
        kept = r.random(len(truth)) < 0.9
        return points[kept], truth[kept]

    return drawn


FAMILIES: dict[str, Callable[[Generator], Labelled]] = {
    "6 groups, apart": lambda r: _groups(r, [200] * 6, 2, 7),
    "6 groups, overlapping": lambda r: _groups(r, [400] * 6, 2, 3.6),
    "3 groups of 30 rows": lambda r: _groups(r, [30] * 3, 2, 6),
    "3 groups, two touching": lambda r: _joined(
        *(_blob(r, 200, (x, y, 0), 1) for x, y in [(0, 0), (3, 2.5), (14, 0)])
    ),
    "30 groups": lambda r: _groups(r, [100] * 30, 2, 5),
    "15 groups, stretched and overlapping": lambda r: _groups(r, [300] * 15, 2, 3, 2),
    "groups within groups": lambda r: _joined(
        *(_blob(r, 100, (x + dx, dy), 1) for x in (0, 30) for dx, dy in [(0, 0), (6, 0), (3, 6)])
    ),
    "sizes from 40 to 2,000": lambda r: _groups(r, [2000, 900, 200, 60, 40], 3, 8),
    "spreads from 0.3 to 2.5": lambda r: _joined(
        _blob(r, 200, (0, 0), 0.3), _blob(r, 200, (8, 0), 2.5), _blob(r, 200, (0, 6), 1)
    ),
    "dense beside sparse": lambda r: _joined(_blob(r, 100, (0, 0), 0.4), _blob(r, 100, (6, 5), 2)),
    "5 groups in 20% noise": lambda r: _in_noise(r, _groups(r, [300] * 5, 2, 8), 0.2, 0.3),
    "4 groups and far strays": lambda r: _in_noise(r, _groups(r, [150] * 4, 2, 7), 0.02, 2),
    "4 groups in 8 dimensions, overlapping": lambda r: _groups(r, [150, 100, 80, 50], 8, 4),
    "8 groups in 30 dimensions": lambda r: _groups(r, [150] * 8, 30, 7),
    "2 groups in 30 dimensions, overlapping": lambda r: _groups(r, [350, 200], 30, 3.5, 3),
    "5 stretched groups in 6 dimensions": lambda r: _groups(r, [300] * 5, 6, 3, 6),
    "4 sheared groups": lambda r: _bent(
        _groups(r, [400] * 4, 2, 6), lambda points: points @ [[1, 0.9], [0, 0.35]]
    ),
    "6 thin groups": lambda r: _groups(r, [150] * 6, 2, 3.5, 8),
    "two long groups, side by side": lambda r: _joined(
        *(_blob(r, 200, (x, x / 2), (0.5, 3)) for x in (0, 2.6))
    ),
    "a cross": lambda r: _joined(*(_blob(r, 500, (0, 0), s) for s in [(3, 0.2), (0.2, 3)])),
    "touching discs": lambda r: _joined(_disc(r, 400, 1, (0, 0)), _disc(r, 400, 1, (2, 0))),
    "bridged discs": _bridged,
    "bars and a blob": lambda r: _joined(
        _box(r, 200, 0, 0, 4, 0.8), _box(r, 100, 0.3, 1.5, 0.8, 4), _blob(r, 100, (3, 3.5), 0.4)
    ),
    "stripes": lambda r: _joined(*(_box(r, 800, 1.3 * at, 0, 1, 8) for at in range(3))),
    "moons": lambda r: _moons(r, 400, 0.07),
    "moons, blurred": lambda r: _moons(r, 500, 0.14),
    "moons, dense and sparse": lambda r: _moons(r, 300, 0.08, 80),
    "moons in 15% noise": lambda r: _in_noise(r, _moons(r, 700, 0.06), 0.15),
    "3 rings": lambda r: _joined(*(_arc(r, 300 * size, size, 0.1) for size in (1, 2, 3))),
    "rings in 10% noise": lambda r: _in_noise(
        r, _joined(_arc(r, 500, 1, 0.1), _arc(r, 500, 3, 0.1)), 0.1
    ),
    "a ring, a core and specks": lambda r: _joined(
        _arc(r, 400, 3, 0.2),
        _blob(r, 350, (0, 0), 0.4),
        *(_blob(r, 4, (x, y), 0.1) for x in (-5, 5) for y in (-5, 5)),
    ),
    "two groups in an arc": lambda r: _joined(
        _arc(r, 130, 5, 0.15, turns=(-0.15, 0.65)), *(_blob(r, 100, (x, 0), 0.7) for x in (-2, 2))
    ),
    "a face": lambda r: _joined(
        _arc(r, 500, 5, 0.06),
        *(_blob(r, 100, at, 0.2) for at in [(-2, 2), (2, 2), (0, 0)]),
        _arc(r, 150, 3, 0.06, turns=(0.6, 0.9)),
    ),
    "3 spirals": lambda r: _spirals(r, 3, 500),
    "2 thin spirals": lambda r: _spirals(r, 2, 400, 0.003),
    "3 thin rings": lambda r: _joined(*(_arc(r, 1500, size, 0.004) for size in (1, 1.2, 1.4))),
    "4 waves": lambda r: _waves(r, 4, 500),
    "3 short waves in 10% noise": lambda r: _in_noise(r, _waves(r, 3, 150), 0.1),
    "chain links": _links,
    "a shell and its core": _shell,
    "6 mixed shapes": _medley,
    "6 mixed shapes in 10% noise": lambda r: _in_noise(r, _medley(r, 3), 0.1, 0.05),
    "6 mixed shapes in 40% noise": lambda r: _in_noise(r, _medley(r, 3), 0.4, 0.05),
    "5 thick bars, close, in 10% noise": lambda r: _in_noise(
        r, _joined(*(_box(r, 1200, 1.25 * at, at % 2, 1, 5) for at in range(5))), 0.1
    ),
    "arcs and groups in 25% noise": lambda r: _in_noise(
        r,
        _joined(
            *(_arc(r, 350, 3, 0.25, (x, 0), (0.1, 0.45)) for x in (0, 7)),
            *(
                _blob(r, n, (x, 0.5), s)
                for n, x, s in [(200, 0, 0.4), (300, 3.5, 0.7), (150, 7, 0.5)]
            ),
        ),
        0.25,
    ),
    "scikit-learn's digits": _bundled(datasets.load_digits),
    "scikit-learn's breast cancer": _bundled(datasets.load_breast_cancer),
}
