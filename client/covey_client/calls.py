"""Every call of the service, described once for both clients."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Literal, Unpack

from covey_client import answers, options
from covey_client.binding import Method
from covey_client.requests import (
    Call,
    Destination,
    answer,
    delete,
    heavy_get,
    json_body,
    listing,
    path,
    to_file,
    with_table,
)
from covey_client.tables import Table

ModelName = str | answers.ModelItem
"""A model, its id, or an alias."""
DatasetName = str | answers.Dataset

_BYTES, _TEXT = attrgetter("content"), attrgetter("text")


def _id(named: ModelName | DatasetName) -> str:
    if isinstance(named, str):
        return named
    if isinstance(named, answers.Dataset):
        return named.dataset_id
    if isinstance(named, answers.ModelItem):
        return named.model_id
    raise TypeError(f"A name or an id belongs here, and this is a {type(named).__name__}.")


def _of(model: ModelName, *steps: str) -> str:
    return path("models", _id(model), *steps)


def _predict(
    model: ModelName, table: Table, given: options.PredictOptions
) -> Call[answers.Predictions]:
    fields = {"model_id": _id(model), **given}
    # Even texts of this size are placed in about a second, which is not worth storing a job for.
    return with_table("/predict", answers.Predictions, table, fields, quick_bytes=4 << 20)


def _assignments(model: ModelName, given: options.RowOptions) -> Call[answers.Predictions]:
    return heavy_get(_of(model, "assignments"), answer(answers.Predictions), given)


class _Clustering:
    @Method
    def fit(self, table: Table = None, **given: Unpack[options.FitOptions]) -> Call[answers.Model]:
        """Cluster a path, records, an array, a frame or a dataset, and store the model."""
        return with_table("/fit", answers.Model, table, given, creates=True)

    @Method
    def predict(
        self, model: ModelName, table: Table = None, **given: Unpack[options.PredictOptions]
    ) -> Call[answers.Predictions]:
        """Place rows, or one record, in a model's clusters."""
        return _predict(model, table, given)

    @Method
    def predict_to(
        self,
        destination: Destination,
        model: ModelName,
        table: Table = None,
        **given: Unpack[options.PredictOptions],
    ) -> Call[answers.Saved]:
        """`predict`, streamed to a .csv, .parquet or .arrow path, or to an open file as CSV."""
        return to_file(_predict(model, table, given), destination)

    @Method
    def evaluate(
        self,
        model: ModelName | None = None,
        table: Table = None,
        **given: Unpack[options.EvaluateOptions],
    ) -> Call[answers.Evaluation]:
        """Score a model on its fitted rows or on a table, or a table's own `labels`."""
        named = {} if model is None else {"model_id": _id(model)}
        return with_table("/evaluate", answers.Evaluation, table, {**named, **given})

    @Method
    def select_k(
        self, table: Table = None, **given: Unpack[options.SelectKOptions]
    ) -> Call[answers.KAdvice]:
        """Compare numbers of clusters, and recommend one."""
        return with_table("/select-k", answers.KAdvice, table, given)

    @Method
    def select_eps(
        self, table: Table = None, **given: Unpack[options.SelectEpsOptions]
    ) -> Call[answers.EpsAdvice]:
        """Recommend DBSCAN's `eps` and `min_samples`."""
        return with_table("/select-eps", answers.EpsAdvice, table, given)


class _Segments:
    @Method
    def assignments(
        self, model: ModelName, **given: Unpack[options.RowOptions]
    ) -> Call[answers.Predictions]:
        """The clusters of the fitted rows, in their order."""
        return _assignments(model, given)

    @Method
    def assignments_to(
        self, destination: Destination, model: ModelName, **given: Unpack[options.RowOptions]
    ) -> Call[answers.Saved]:
        """`assignments`, streamed as by `predict_to`."""
        return to_file(_assignments(model, given), destination)

    @Method
    def profile(
        self, model: ModelName, *, columns: Sequence[str] = (), clusters: Sequence[int] = ()
    ) -> Call[answers.Profile]:
        """What each cluster is, in words and figures."""
        query = {"columns": columns, "clusters": clusters}
        return heavy_get(_of(model, "profile"), answer(answers.Profile), query)

    @Method
    def projection(
        self,
        model: ModelName,
        *,
        method: Literal["pca", "umap"] = "pca",
        dims: int = 2,
        limit: int | None = None,
    ) -> Call[answers.Projection]:
        """Coordinates at which to plot the fitted rows."""
        query = {"method": method, "dims": dims, "limit": limit}
        return heavy_get(_of(model, "projection"), answer(answers.Projection), query)

    @Method
    def outliers(
        self,
        model: ModelName,
        *,
        limit: int = 100,
        offset: int = 0,
        keep_columns: Sequence[str] = (),
    ) -> Call[answers.Outliers]:
        """The most unusual fitted rows."""
        query = {"limit": limit, "offset": offset, "keep_columns": keep_columns}
        return heavy_get(_of(model, "outliers"), answer(answers.Outliers), query)

    @Method
    def plot(
        self, model: ModelName, kind: str, format: str = "png", **given: Unpack[options.PlotOptions]
    ) -> Call[bytes]:
        """A chart as `png`, `svg` or `vega-lite`. A profile's `plots` lists the kinds."""
        return heavy_get(_of(model, "plots", kind), _BYTES, {"format": format, **given})

    @Method
    def report(self, model: ModelName, *, include_rows: bool = False) -> Call[str]:
        """One self-contained HTML page; with `include_rows`, it lists some fitted rows."""
        return heavy_get(_of(model, "report"), _TEXT, {"include_rows": include_rows})


class _Lifecycle:
    @Method
    def get_model(self, model: ModelName) -> Call[answers.Model]:
        return Call("GET", _of(model), answer(answers.Model))

    @Method
    def list_models(self, limit: int | None = None) -> Call[list[answers.ModelItem]]:
        """The newest first."""
        return listing("/models", answers.ModelItem, limit)

    @Method
    def delete_model(self, model: ModelName) -> Call[None]:
        return delete(_of(model))

    @Method
    def rename(self, model: ModelName, names: Mapping[int, str | None]) -> Call[answers.Model]:
        """Name clusters, by their ids. None restores a name."""
        body = json_body({"names": {str(cluster): name for cluster, name in names.items()}})
        return Call("PATCH", _of(model), answer(answers.Model), body=body)

    @Method
    def update(
        self, model: ModelName, table: Table = None, **given: Unpack[options.UpdateOptions]
    ) -> Call[answers.Model]:
        """A new model that has learnt these rows too."""
        return with_table(_of(model, "update"), answers.Model, table, given, creates=True)

    @Method
    def drift(
        self, model: ModelName, table: Table = None, **given: Unpack[options.DriftOptions]
    ) -> Call[answers.Drift]:
        """Whether these rows are still like the fitted ones."""
        return with_table("/drift", answers.Drift, table, {"model_id": _id(model), **given})

    @Method
    def compare(
        self,
        before: ModelName,
        after: ModelName,
        table: Table = None,
        **given: Unpack[options.CompareOptions],
    ) -> Call[answers.Comparison]:
        """How rows move between two models' clusters."""
        both = {"model_ids": [_id(before), _id(after)], **given}
        return with_table("/compare", answers.Comparison, table, both)

    @Method
    def export_model(
        self,
        model: ModelName,
        format: Literal["covey", "sql", "onnx"] = "covey",
        **given: Unpack[options.ExportOptions],
    ) -> Call[bytes]:
        return heavy_get(_of(model, "export"), _BYTES, {"format": format, **given})

    @Method
    def import_model(self, file: Table, *, alias: str | None = None) -> Call[answers.Model]:
        """Store a `covey` export, from a path, bytes or an open file."""
        call = with_table("/models/import", answers.Model, file, {}, creates=True)
        call.query = {"alias": alias}
        return call


class _Datasets:
    @Method
    def create_dataset(
        self, table: Table, **given: Unpack[options.TableOptions]
    ) -> Call[answers.DatasetDetails]:
        """Store a table. The answer stands for it in later calls."""
        return with_table("/datasets", answers.DatasetDetails, table, given, creates=True)

    @Method
    def rfm(
        self, dataset: DatasetName, *, customer: str, date: str, **given: Unpack[options.RfmOptions]
    ) -> Call[answers.DatasetDetails]:
        """Turn order lines into a new dataset with one row for each customer."""
        at, named = path("datasets", _id(dataset), "rfm"), {"customer": customer, "date": date}
        return with_table(at, answers.DatasetDetails, None, {**named, **given}, creates=True)

    @Method
    def get_dataset(self, dataset: DatasetName) -> Call[answers.DatasetDetails]:
        return Call("GET", path("datasets", _id(dataset)), answer(answers.DatasetDetails))

    @Method
    def list_datasets(self, limit: int | None = None) -> Call[list[answers.Dataset]]:
        return listing("/datasets", answers.Dataset, limit)

    @Method
    def delete_dataset(self, dataset: DatasetName) -> Call[None]:
        return delete(path("datasets", _id(dataset)))


class _Aliases:
    @Method
    def set_alias(
        self, name: str, model: ModelName, *, if_match: answers.ModelItem | str | None = None
    ) -> Call[answers.Alias]:
        """Point a name at a model; with `if_match`, only if it now points at that model or id."""
        call = Call("PUT", path("aliases", name), answer(answers.Alias), repeatable=False)
        call.body = json_body({"model_id": _id(model)})
        if if_match is not None:
            call.headers["If-Match"] = f'"{_id(if_match)}"'
        return call

    @Method
    def get_alias(self, name: str) -> Call[answers.Alias]:
        return Call("GET", path("aliases", name), answer(answers.Alias))

    @Method
    def list_aliases(self, limit: int | None = None) -> Call[list[answers.Alias]]:
        return listing("/aliases", answers.Alias, limit)

    @Method
    def alias_history(
        self, name: str, limit: int | None = None
    ) -> Call[list[answers.AliasVersion]]:
        return listing(path("aliases", name, "history"), answers.AliasVersion, limit)

    @Method
    def rollback_alias(self, name: str) -> Call[answers.Alias]:
        """Point a name at the model that it named before."""
        at = path("aliases", name, "rollback")
        return Call("POST", at, answer(answers.Alias), repeatable=False)

    @Method
    def delete_alias(self, name: str) -> Call[None]:
        return delete(path("aliases", name))


class _Service:
    @Method
    def get_job(self, job_id: str) -> Call[answers.Job]:
        return Call("GET", path("jobs", job_id), answer(answers.Job))

    @Method
    def list_jobs(self, limit: int | None = None) -> Call[list[answers.Job]]:
        return listing("/jobs", answers.Job, limit)

    @Method
    def delete_job(self, job_id: str) -> Call[None]:
        """Cancel a live job, or forget one that has ended."""
        return delete(path("jobs", job_id))

    @Method
    def health(self) -> Call[answers.Status]:
        return Call("GET", "/healthz", answer(answers.Status))

    @Method
    def ready(self) -> Call[answers.Status]:
        """Raises `BusyError` while the service starts."""
        return Call("GET", "/readyz", answer(answers.Status))

    @Method
    def metrics(self) -> Call[str]:
        """In Prometheus's text format."""
        return Call("GET", "/metrics", _TEXT)


class Calls(_Clustering, _Segments, _Lifecycle, _Datasets, _Aliases, _Service):
    pass
