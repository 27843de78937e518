"""The options that a fit takes from the model that it follows or subdivides."""

from collections.abc import Iterable
from typing import Any, TypeVar

from core.algorithms.registry import ALGORITHMS
from core.model import Model
from core.options import FitOptions
from core.preprocessing.options import Steps
from core.tables.table import Table

Sent = TypeVar("Sent", bound=FitOptions)


def chosen_in(options: FitOptions) -> list[str]:
    """Of the options that a fit may also resolve from its rows, those that were given a value."""
    chosen = {"metric": options.metric != "auto", "id_column": options.id_column is not None}
    params = [name for name, value in options.params.items() if value is not None]
    return [*filter(chosen.get, chosen), *(f"params.{name}" for name in params)]


def carried_over(sent: Sent, earlier: Model, table: Table, needs_k: bool = False) -> Sent:
    """`earlier` is the `previous` model, or else the one that `within` names.

    What is sent wins. What the earlier rows decided, this table's rows decide again.
    """
    old = FitOptions.model_validate(earlier.summary.config)
    carried = _columns(sent, old, earlier.chosen, table)
    carried["seed"] = old.seed
    if sent.previous is None:  # A refit has later rows, for which the old day is stale.
        carried["as_of"] = old.as_of
    elif _still_suits(old.algorithm, sent, needs_k):
        carried |= {"algorithm": old.algorithm, "params": _params(old, earlier.chosen)}
    algorithm = ALGORITHMS.get(carried.get("algorithm", sent.algorithm))
    takes_metric = algorithm is None or old.metric in algorithm.metrics
    # A table of distances must never pass for one of features.
    if "metric" in earlier.chosen and (takes_metric or old.metric == "precomputed"):
        carried["metric"] = old.metric
    if algorithm and not algorithm.takes_weights and (weights := carried.pop("weight_column")):
        carried["ignore"] += [] if sent.features or carried["features"] else [weights]
    unsent = {name: value for name, value in carried.items() if name not in sent.model_fields_set}
    if "missing" not in sent.read.model_fields_set:
        unsent["read"] = sent.read.model_copy(update={"missing": earlier.missing})
    return sent.model_copy(update=unsent)


def _still_suits(name: str, sent: FitOptions, needs_k: bool) -> bool:
    algorithm = ALGORITHMS[name]
    if "algorithm" in sent.model_fields_set:
        return sent.algorithm == name
    return (
        (algorithm.takes_k or (sent.k == "auto" and not needs_k))
        and (algorithm.takes_weights or sent.weight_column is None)
        and sent.metric in ("auto", *algorithm.metrics)
    )


def _params(old: FitOptions, chosen: list[str]) -> dict[str, Any]:
    """Without listed centres: the old clusters are the start now."""
    return {
        name: value
        for name, value in old.params.items()
        if f"params.{name}" in chosen and not (name == "init" and isinstance(value, list))
    }


def _columns(sent: FitOptions, old: FitOptions, chosen: list[str], table: Table) -> dict[str, Any]:
    """Without the columns that the table lacks, or to which `sent` gives another use."""

    def stays(name: str | None, taken: Iterable[str | None] = ()) -> bool:
        header = None if name is None else table.find(name)
        return header is not None and header not in map(table.find, filter(None, taken))

    wanted, unwanted = sent.features or [], [*sent.ignore, sent.id_column]
    keeps_ids = "id_column" in chosen and stays(old.id_column, [*wanted, *sent.column_types])
    steps = old.preprocessing
    if isinstance(steps, Steps) and isinstance(steps.log, list):
        steps = steps.model_copy(update={"log": list(filter(stays, steps.log))})
    return {
        "features": [name for name in old.features or () if stays(name, unwanted)] or None,
        "ignore": [name for name in old.ignore if stays(name, wanted)],
        "column_types": {
            name: kind
            for name, kind in old.column_types.items()
            if stays(name, wanted if kind == "id" else ())
        },
        "feature_weights": {
            name: weight
            for name, weight in old.feature_weights.items()
            if stays(name, () if weight else wanted)
        },
        "id_column": old.id_column if keeps_ids else None,
        "weight_column": old.weight_column if stays(old.weight_column, [sent.id_column]) else None,
        "preprocessing": steps,
    }
