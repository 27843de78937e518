"""Who is in each cluster: its figures beside the table's, a rule, and some of its members."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any, Literal

from core.algorithms.pacing import paced_each
from core.arrays import NOISE, UNWEIGHTED
from core.errors import InvalidError, Notice, listed, quoted, suggestion
from core.kernels.pool import run_each
from core.model import Model
from core.progress import advance, stage
from core.segments.colours import colour_of
from core.segments.fitted import FittedRows, described_columns
from core.segments.groups import SKETCH_ROWS
from core.segments.highlights import highlights_of, summary_of
from core.segments.members import Members
from core.segments.rules import RuleFinder
from core.segments.separation import separations_of
from core.segments.shapes import ClusterProfile, ColumnProfile, Profile, Stats
from core.segments.statistics import Figures, figures
from core.segments.terms import Terms
from core.summary import Cluster, ColumnSummary
from core.tables.columns import Column

Details = dict[int, dict[str, Any]]
"""A rule and some members, by place."""

Depth = Literal["means", "quartiles", "all"]
"""How much of a profile is needed. Only `all` has words, rules and members."""

MOST_CLUSTERS, MOST_COLUMNS = 500, 200
_ROWS_EACH = 20


def groups_of(model: Model) -> list[Cluster]:
    """The clusters, and then the noise if there is any."""
    summary = model.summary
    name = "Outside the clusters" if model.scope else "Noise"
    share = summary.n_noise / summary.n_rows
    noise = Cluster(id=NOISE, name=name, size=summary.n_noise, share=share, center={})
    return [*summary.clusters, *[noise] * bool(noise.size)]


def profile_of(
    model: Model,
    rows: FittedRows | None,
    columns: Sequence[str] = (),
    clusters: Sequence[int] = (),
    depth: Depth = "all",
) -> Profile:
    """Of the `columns` and `clusters` named, or else of all."""
    notices: list[Notice] = []
    groups, chosen = groups_of(model), chosen_columns(model, columns)
    places = _chosen_places(groups, clusters, notices)
    study = _Centres(model) if rows is None else _Study(rows)
    ranked = sorted(filter(study.knows, chosen), key=lambda c: -(study.separation.get(c.name) or 0))
    if len(ranked) > MOST_COLUMNS:
        message = f"Of {len(ranked):,} columns, these {MOST_COLUMNS} separate the clusters most."
        notices.append(Notice(code="columns_cut", message=f"{message} Name others in `columns`."))
    found, details = study.results(ranked := ranked[:MOST_COLUMNS], places, depth)
    described = [
        ColumnProfile(
            name=column.name,
            type=column.type,
            used=column.used,
            separation=study.separation.get(column.name),
            overall=own.overall,
        )
        for column, own in zip(ranked, found, strict=True)
    ]
    profiles = {}
    for place in places:
        group = groups[place]
        stats = {c.name: own.by_place[place] for c, own in zip(ranked, found, strict=True)}
        profiles[group.id] = ClusterProfile(
            **group.model_dump(exclude={"center"}),
            color=colour_of(group.id),
            summary=summary_of(group.share, described, stats) if depth == "all" else "",
            highlights=highlights_of(group.share, described, stats) if depth == "all" else [],
            columns=stats,
            **details.get(place, {"rule": None, "typical": [], "extreme": []}),
        )
    if rows is not None and rows.exact:
        message = (
            f"Quartiles, words, rules and members come from {rows.table.n_rows:,} sampled rows."
        )
        notices.append(Notice(code="sampled", message=f"{message} Other figures count every row."))
    if rows is None:
        message = "The model was fitted with `store_rows` off, so this holds only its centres."
        notices.append(Notice(code="rows_unavailable", message=message))
    return Profile(
        n_rows=model.summary.n_rows,
        rows_stored=rows is not None,
        columns=described,
        noise=profiles.pop(NOISE, None),
        clusters=list(profiles.values()),
        warnings=notices,
    )


def separations(rows: FittedRows) -> dict[str, float | None]:
    """The part of a profile that needs only a sample."""
    return _Study(rows).separation


def chosen_columns(model: Model, names: Sequence[str]) -> list[ColumnSummary]:
    known = {column.name: column for column in described_columns(model)}
    for name in names:
        if name not in known:
            detail = f"`columns` names {quoted(name)}, which is no column that describes the rows."
            raise InvalidError("unknown_column", f"{detail} {suggestion(name, known)}")
    return [known[name] for name in dict.fromkeys(names or known)]


def _chosen_places(groups: list[Cluster], ids: Sequence[int], notices: list[Notice]) -> list[int]:
    wanted, known = set(ids), [group.id for group in groups]
    if unknown := wanted - set(known):
        detail = f"`clusters` names {listed(sorted(unknown))}. Choose from {listed(known)}."
        raise InvalidError("invalid_option", detail)
    places = [place for place, group in enumerate(groups) if not ids or group.id in wanted]
    if len(places) > MOST_CLUSTERS:
        message = f"These are the largest {MOST_CLUSTERS} clusters. Name others in `clusters`."
        notices.append(Notice(code="clusters_cut", message=message))
    return sorted(sorted(places, key=lambda place: -groups[place].size)[:MOST_CLUSTERS])


class _Study:
    """Figures come from all rows. The ranking, the words and the search for rules use a sample."""

    def __init__(self, rows: FittedRows) -> None:
        self.rows, self.groups, columns = rows, rows.groups, list(rows.columns.values())
        self.sample = self.groups.sample(max(SKETCH_ROWS, _ROWS_EACH * self.groups.k))
        self.terms = {
            column.name: Terms(column.texts, self.sample, self.groups.k + 1)
            for column in columns
            if column.texts is not None
        }
        self.separation = separations_of(columns, self.sample, self.groups.k, self.terms)
        advance(0.3)

    def knows(self, column: ColumnSummary) -> bool:
        return column.name in self.rows.columns

    def results(
        self, wanted: list[ColumnSummary], places: list[int], depth: Depth
    ) -> tuple[list[Figures], Details]:
        tasks: list[Callable[[], Any]] = [
            partial(self._details, wanted, places) if depth == "all" else dict
        ]
        for name in (column.name for column in wanted):
            weights = UNWEIGHTED if name == self.rows.weight_column else self.rows.weights
            column, terms = self.rows.columns[name], self.terms.get(name)
            tasks.append(
                partial(figures, column, self.groups, places, weights, terms, depth != "means")
            )
        work = (16 if depth == "means" else 64) * self.rows.table.n_rows * len(tasks)
        details, *found = run_each(call, tasks, work)
        if exact := self.rows.exact:
            found = [
                exact(self.rows.columns[column.name], own, column.name != self.rows.weight_column)
                for column, own in zip(wanted, found, strict=True)
            ]
            for own in details.values():
                own["rule"] = own["rule"] and own["rule"].changed(estimated=True)
        return found, details

    def _details(self, shown: list[ColumnSummary], places: list[int]) -> Details:
        rules = RuleFinder(self._readable(), self.terms, self.groups, self.sample)
        names = {column.name for column in shown}
        members = Members(self.rows, [c for c in self.rows.columns.values() if c.name in names])
        examples = members.typical_and_extreme(places)
        with stage("profiling", 0.3, 1):
            found = paced_each(rules.rule, places, len(places) * rules.check_work)
        return {
            place: {"rule": rule, "typical": typical, "extreme": extreme}
            for place, rule, (typical, extreme) in zip(places, found, examples, strict=True)
        }

    def _readable(self) -> list[Column]:
        """The used columns; or where those are vectors or distances, the ones left out."""
        used = set(self.rows.model.plan.names)
        columns = [c for c in self.rows.columns.values() if c.type != "vector"]
        columns = [column for column in columns if column.name in used] or columns
        return sorted(columns, key=lambda column: -(self.separation[column.name] or 0))


class _Centres:
    """What a model knows without its rows."""

    def __init__(self, model: Model) -> None:
        self.groups = groups_of(model)
        self.separation: dict[str, float | None] = {}

    def knows(self, column: ColumnSummary) -> bool:
        return column.type != "vector" and column.name in self.groups[0].center

    def results(
        self, wanted: list[ColumnSummary], places: list[int], depth: Depth
    ) -> tuple[list[Figures], Details]:
        found = []
        for column in wanted:
            key = "mode" if column.type in ("category", "text") else "mean"
            centres = {place: self.groups[place].center.get(column.name) for place in places}
            overall = column.model_dump(include={"missing", "mean", "min", "max"})
            by_place = {at: Stats.model_validate({key: centre}) for at, centre in centres.items()}
            found.append(Figures(Stats(**overall), by_place))
        return found, {}
