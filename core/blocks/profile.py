"""A large table's profile: the sample's quartiles and rules, with the census's exact figures."""

from typing import Any

import numpy as np

from core.blocks.census import Census, ColumnCensus
from core.segments.shapes import Level, Stats
from core.segments.statistics import MOST_LEVELS, Figures
from core.tables.columns import Column
from core.tables.dates import as_iso


def exact_figures(census: Census, column: Column, sampled: Figures, weighted: bool) -> Figures:
    if column.name not in census.columns:
        return sampled
    own = census.columns[column.name]
    if own.total and not weighted:
        own = own.model_copy(update={"mass": own.present, "weighted_total": own.total})

    def corrected(stats: Stats, places: slice) -> Stats:
        count = round(sum(own.present[places]))
        facts: dict[str, Any] = {"count": count, "missing": sum(census.sizes[places]) - count}
        if own.levels:
            facts |= _levels(own, places)
        elif own.total and count:
            facts |= _numbers(own, places, column, stats, sampled.overall)
        elif stats.terms and stats.count:
            facts["terms"] = [term.changed(count=round(term.share * count)) for term in stats.terms]
        return stats.changed(**facts)

    by_place = {at: corrected(stats, slice(at, at + 1)) for at, stats in sampled.by_place.items()}
    return Figures(corrected(sampled.overall, slice(None)), by_place)


def _levels(own: ColumnCensus, places: slice) -> dict[str, Any]:
    mass, whole = sum(own.mass[places]), sum(own.mass)
    present = [count for count in own.levels.values() if sum(count.mass[places])]
    levels = [
        Level(
            value=count.label,
            count=round(sum(count.rows[places])),
            share=(share := sum(count.mass[places]) / mass),
            lift=share / (sum(count.mass) / whole),
        )
        for count in sorted(present, key=lambda count: -sum(count.mass[places]))[:MOST_LEVELS]
    ]
    return {"levels": levels, "mode": levels[0].value if levels else None}


def _numbers(
    own: ColumnCensus, places: slice, column: Column, stats: Stats, overall: Stats
) -> dict[str, Any]:
    total, mass = sum(own.total[places]), sum(own.mass[places])
    mean = sum(own.weighted_total[places]) / mass if mass else total / sum(own.present[places])
    facts: dict[str, Any] = {"min": min(own.least[places]), "max": max(own.most[places])}
    if column.type != "longitude":  # Its mean goes round the globe, so the sample's stands.
        facts["mean"] = float(np.clip(mean, facts["min"], facts["max"]))
    if column.type == "date":
        return {name: as_iso(day) for name, day in facts.items()}
    if overall.total is not None:
        facts["total"] = total
    if overall.share_of_total is not None and sum(own.total) > 0:
        facts["share_of_total"] = total / sum(own.total)
    return facts
