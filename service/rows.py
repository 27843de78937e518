"""Row-shaped answers, as JSON, CSV, Parquet or Arrow."""

import io
from collections.abc import Callable
from typing import Any

import orjson
import polars as pl
from pydantic import BaseModel

from core.tables.table import as_series, as_text
from service.replies import JSON, Reply

RowLists = dict[str, Any]
"""`answers.Predictions`, with arrays for lists: validating every row would cost more than it."""

CSV = "text/csv"
_WRITERS: dict[str, Callable[[pl.DataFrame, io.BytesIO], object]] = {
    "application/vnd.apache.parquet": pl.DataFrame.write_parquet,
    "application/x-parquet": pl.DataFrame.write_parquet,
    "application/parquet": pl.DataFrame.write_parquet,
    "application/vnd.apache.arrow.file": pl.DataFrame.write_ipc,
    "application/vnd.apache.arrow.stream": pl.DataFrame.write_ipc_stream,
}
_HEADERS = {
    "ids": "id",
    "labels": "label",
    "names": "name",
    "distances": "distance",
    "roles": "role",
    "scores": "score",
}
_NOT_ROWS = ("model_id", "warnings", "errors", "columns", "clusters", "first")
# A spreadsheet runs such a cell as a formula, unless it is just a number.
_FORMULA, _NUMBER = r"^[=+\-@\t\r]", r"^[-+][\d.,]*(?:[eE][-+]?\d+)?$"

RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {kind: {} for kind in (CSV, *_WRITERS) if kind == CSV or "vnd" in kind}}
}


def rows_reply(answer: RowLists, accept: str) -> Reply:
    kind = JSON if accept in ("", "*/*", JSON) else preferred(accept)
    if kind == JSON:
        return Reply(as_json(answer))
    frame, file = as_frame(answer), io.BytesIO()
    if kind == CSV:
        for_spreadsheets(frame).write_csv(file)
    else:
        _WRITERS[kind](frame, file)
    return Reply(file.getvalue(), kind, headers_of(answer))


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY)


def headers_of(answer: RowLists) -> dict[str, str]:
    codes = ", ".join(dict.fromkeys(notice.code for notice in answer["warnings"]))
    return {"Covey-Model-Id": answer["model_id"]} | ({"Covey-Warnings": codes} if codes else {})


def preferred(accept: str) -> str:
    offers = (offer.partition(";q=") for offer in accept.lower().replace(" ", "").split(","))
    qualities = {kind.partition(";")[0]: quality or "1" for kind, _, quality in offers}
    known = [
        kind for kind in qualities if kind in (JSON, CSV, *_WRITERS) and qualities[kind].strip("0.")
    ]
    return max(known, key=qualities.__getitem__, default=JSON)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    return value.to_list() if isinstance(value, pl.Series) else value.tolist()


def as_frame(answer: RowLists) -> pl.DataFrame:
    kept = answer.get("columns", {})
    own = {
        _HEADERS.get(name, name): v
        for name, v in answer.items()
        if name not in _NOT_ROWS and v is not None
    }
    if "probabilities" in own:
        by_cluster = zip(answer["clusters"], own.pop("probabilities").T, strict=True)
        own |= {f"probability_{cluster}": column for cluster, column in by_cluster}
    if "reasons" in own:
        own["reason"] = [reason and reason["text"] for reason in own.pop("reasons")]
    if "errors" in answer and own:
        details = {
            error["index"] - answer.get("first", 0): error["detail"] for error in answer["errors"]
        }
        rows = range(len(next(iter(own.values()))))
        own["error"] = pl.Series([details.get(row) for row in rows], dtype=pl.String)
    columns = kept | {
        f"cluster_{name}" if name in kept else name: values for name, values in own.items()
    }
    series = {
        name: as_series(v) if isinstance(v, list) else pl.Series(v) for name, v in columns.items()
    }
    return pl.DataFrame(
        {name: s.fill_nan(None) if s.dtype.is_float() else s for name, s in series.items()}
    )


def for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    def as_cells(series: pl.Series) -> pl.Series:
        if series.dtype.is_nested():
            return pl.Series([as_text(cell) for cell in series.to_list()], dtype=pl.String)
        return _defused(series) if series.dtype == pl.String else series

    return pl.DataFrame(
        dict(
            zip(
                _defused(pl.Series(frame.columns, dtype=pl.String)),
                map(as_cells, frame),
                strict=True,
            )
        )
    )


def _defused(texts: pl.Series) -> pl.Series:
    if not (runs := texts.str.contains(_FORMULA)).any():
        return texts
    runs &= ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(runs.fill_null(False), texts)
