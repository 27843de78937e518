"""Answers, laid out for reading."""

import math
from collections import Counter
from typing import Any

from covey_client import answers

from core.errors import counted
from service.commands import terminal
from service.commands.terminal import Figure, say, table, written

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_CENTRES = 20, 40, 12
_NAME_WIDTH = 32
_TOO_WIDE = ("name", "probability_", "reason", "error")


def _percent(share: float) -> Figure:
    return Figure(f"{share:.1%}")


def _score(value: float | None) -> Figure | None:
    return None if value is None else Figure(f"{value:.3f}" if abs(value) < 10 else written(value))


def _minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _warn(notices: list[answers.Notice]) -> None:
    if notices:
        say()
    for notice in notices:
        terminal.warning(notice.message)


def model(fitted: answers.Model) -> None:
    say(f"Model {fitted.model_id}" + "".join(f" ({name})" for name in fitted.aliases), "bold")
    noise = f", {fitted.n_noise:,} of them in none" if fitted.n_noise else ""
    silhouette = fitted.metrics.get("silhouette")
    scored = "" if silhouette is None else f"; silhouette {silhouette:.2f}"
    rows = counted(fitted.n_rows, "row")
    say(f"{fitted.algorithm}: {counted(fitted.k, 'cluster')} in {rows}{noise}{scored}")
    table(
        ["cluster", "rows", "share", "name"],
        ([c.id, c.size, _percent(c.share), c.name] for c in fitted.clusters),
    )
    _centres(fitted)
    _left_out(fitted.columns)
    if moved := fitted.migration:
        say()
        say(f"{moved.same_id:.1%} of the rows keep the id that the previous model gives them.")
        for kind, ids in (("New", moved.new), ("Retired", moved.retired)):
            if ids:
                say(f"{kind} ids: {written(ids)}")
    _warn(fitted.warnings)


def _centres(fitted: answers.Model) -> None:
    """A line for each column, and as many clusters side by side as fit."""
    clusters = fitted.clusters
    names = [
        column.name
        for column in fitted.columns
        if column.used and column.type not in ("text", "vector")
    ]
    if not names or not 0 < len(clusters) <= _SHOWN_CENTRES:
        return
    shown = names[:_SHOWN_COLUMNS]
    cells = {c.id: [Figure(written(c.center.get(name))) for name in shown] for c in clusters}
    widest = max(len(cell) for column in cells.values() for cell in column) + 2
    room = terminal.width() - min(max(map(len, [*shown, "centre"])), _NAME_WIDTH)
    parts = math.ceil(len(cells) / max(1, room // widest))
    step = math.ceil(len(cells) / parts)
    for start in range(0, len(cells), step):
        ids = list(cells)[start : start + step]
        table(["centre", *map(str, ids)], zip(shown, *map(cells.__getitem__, ids), strict=True))
    if len(names) > _SHOWN_COLUMNS:
        say(f"and {len(names) - _SHOWN_COLUMNS:,} more columns, which --json gives")


def _left_out(columns: list[answers.Column]) -> None:
    by_reason: dict[str | None, list[str]] = {}
    for column in columns:
        if not column.used:
            by_reason.setdefault(column.reason, []).append(column.name)
    if by_reason:
        table(["left out", "why"], ([names, reason] for reason, names in by_reason.items()))


def predictions(placed: answers.Predictions) -> None:
    columns = placed.to_columns()
    rows = len(next(iter(columns.values()), ()))
    say(f"{counted(rows, 'row')}, placed by {placed.model_id}", "bold")
    named = dict(zip(placed.labels, placed.names, strict=False))
    counts = sorted(Counter(placed.labels).items())
    table(
        ["cluster", "rows", "share", "name"],
        ([label, size, _percent(size / rows), named.get(label)] for label, size in counts),
    )
    kept = placed.columns or {}
    first = {
        name: [_own(cell, name in kept or name.endswith("id")) for cell in cells[:_SHOWN_ROWS]]
        for name, cells in columns.items()
        if name in kept or not name.startswith(_TOO_WIDE)
    }
    table(list(first), zip(*first.values(), strict=True))
    for row, reason in enumerate((placed.reasons or [])[:_SHOWN_ROWS], 1):
        if reason:
            say(f"Row {row}: {reason.text}")
    if rows > _SHOWN_ROWS:
        say(f"and {rows - _SHOWN_ROWS:,} more. --output, or a pipe, takes them all.")
    _warn(placed.warnings)
    if placed.errors:
        terminal.warning(f"Skipped {counted(len(placed.errors), 'row')}. {placed.errors[0].detail}")


def _own(cell: Any, is_users: bool) -> Any:
    """Their values are shown as they are, and not rounded."""
    if is_users and cell is not None:
        return str(cell)
    return _score(cell) if type(cell) is float else cell


def k_advice(advice: answers.KAdvice) -> None:
    say(f"Recommended k: {advice.recommended_k} (structure: {advice.structure})", "bold")
    say(advice.reason)
    if advice.alternatives:
        say(f"Alternatives: {written(advice.alternatives)}")
    ks = [scores["k"] for scores in advice.scores]
    names = [
        name
        for name in dict.fromkeys(name for scores in advice.scores for name in scores)
        if any(type(scores.get(name)) is float for scores in advice.scores)
    ]
    table(
        ["k", *(name.replace("_", " ") for name in names)],
        ([scores["k"], *(_score(scores.get(name)) for name in names)] for scores in advice.scores),
        ks.index(advice.recommended_k) if advice.recommended_k in ks else None,
    )
    say()
    say("Votes: " + ", ".join(f"{method} {written(k)}" for method, k in advice.votes.items()))
    _warn(advice.warnings)


def evaluation(scored: answers.Evaluation) -> None:
    noise = f", {scored.n_noise:,} of them noise" if scored.n_noise else ""
    say(
        f"{counted(len(scored.clusters), 'cluster')} in {counted(scored.n_rows, 'row')}{noise}",
        "bold",
    )
    table(["metric", "value"], ([name, _score(value)] for name, value in scored.metrics.items()))
    for name, estimate in scored.estimated.items():
        ends = f": {_score(estimate.low)} to {_score(estimate.high)}" * (estimate.low is not None)
        say(f"The {name} comes from {estimate.rows:,} rows{ends}.")
    names = ["silhouette", "stability"] if scored.stability else ["silhouette"]
    table(
        ["cluster", "rows", *names],
        ([c.id, c.size, *(_score(getattr(c, name)) for name in names)] for c in scored.clusters),
    )
    if scored.stability:
        say()
        say("Verdict: {verdict} (ARI {ari:.2f}). {reason}".format(**scored.stability))
    _warn(scored.warnings)


def drift(found: answers.Drift) -> None:
    say(f"{'Drift' if found.drifted else 'No drift'} in {counted(found.n_rows, 'row')}", "bold")
    for reason in found.reasons:
        say(reason)
    _warn(found.warnings)


def models(items: list[dict[str, Any]]) -> None:
    if not items:
        say("There are no models yet. Make one with `covey fit customers.csv`.")
        return
    table(
        ["model", "aliases", "algorithm", "k", "rows", "created (UTC)"],
        (
            [
                Figure(item["model_id"]),
                *(item[name] for name in ("aliases", "algorithm", "k", "n_rows")),
                _minute(item["created_at"]),
            ]
            for item in items
        ),
    )


def alias_history(moves: list[answers.AliasVersion]) -> None:
    table(
        ["version", "model", "action", "at (UTC)"],
        ([move.version, move.model_id, move.action, _minute(move.at)] for move in moves),
    )
