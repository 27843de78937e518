"""Every call, on a real server, through both clients."""

import asyncio
import inspect
import re
import subprocess
import sys
import typing

import covey_client
import httpx
import pytest
from covey_client import AsyncClient, Client, options

from tests.support import CUSTOMERS, ROOT, SHOPPERS


async def tour(covey, folder):
    fitted = await covey.fit(CUSTOMERS, k=4, alias="tour")
    labels = (await covey.assignments("tour")).labels
    assert (await covey.predict(fitted, CUSTOMERS)).labels == labels
    explained = await covey.predict(fitted, CUSTOMERS, explain=True, on_error="skip")
    assert explained.to_columns()["reason"][0] == explained.reasons[0].text
    await covey.assignments_to(folder / "fitted.csv", fitted)
    await covey.wait(await covey.submit(covey.predict_to, folder / "placed.csv", fitted, CUSTOMERS))
    assert len((folder / "placed.csv").read_text().splitlines()) == 401
    assert len((await covey.evaluate(fitted)).clusters) == 4
    assert (await covey.select_k(CUSTOMERS, k_max=5)).recommended_k == 4
    assert (await covey.select_eps(CUSTOMERS, min_samples=5)).recommended_min_samples == 5

    assert (await covey.rename(fitted, {0: "Über/all"})).clusters[0].name == "Über/all"
    assert [c.id for c in (await covey.profile(fitted, clusters=[1, 2])).clusters] == [1, 2]
    assert len((await covey.projection(fitted, dims=3)).coordinates[0]) == 3
    assert len((await covey.outliers(fitted, limit=7)).reasons) == 7
    assert b"vega-lite" in await covey.plot(fitted, "sizes", "vega-lite", width=300)

    updated = await covey.update(fitted, CUSTOMERS, decay=0.5)
    assert updated.lineage["parent"] == fitted.model_id
    assert (await covey.compare(fitted, updated, CUSTOMERS)).same_id > 0.95
    assert (await covey.fit(CUSTOMERS, k=4, previous=fitted)).migration.retired == []
    assert not (await covey.drift(fitted, CUSTOMERS)).drifted
    imported = await covey.import_model(await covey.export_model(fitted), alias="tour-copy")
    assert (await covey.predict("tour-copy", CUSTOMERS)).labels == labels

    await covey.set_alias("tour", updated, if_match=fitted)
    with pytest.raises(covey_client.ConflictError):
        await covey.set_alias("tour", imported, if_match=fitted)
    assert (await covey.rollback_alias("tour")) == await covey.get_alias("tour")
    assert [move.version for move in await covey.alias_history("tour")] == [3, 2, 1]
    for name in ("tour", "tour-copy"):
        await covey.delete_alias(name)
    assert "tour" not in [alias.name for alias in await covey.list_aliases()]
    await covey.delete_model(await covey.get_model(updated))
    assert imported.model_id == (await covey.list_models(limit=1))[0].model_id

    orders = await covey.create_dataset(ROOT / "examples" / "orders.csv")
    customers = await covey.rfm(
        orders, customer="customer_id", date="date", quantity="quantity", price="price"
    )
    assert (await covey.fit(customers, k=2)).n_rows == (await covey.get_dataset(customers)).n_rows
    await covey.delete_dataset(customers)
    assert (await covey.list_datasets())[0].dataset_id == orders.dataset_id

    job = await covey.submit(covey.fit, SHOPPERS, k=2)
    assert (await covey.wait(job)).model_id == (await covey.wait(job.job_id))["model_id"]
    assert (await covey.get_job(job.job_id)).status == "succeeded"
    assert job.job_id in [listed.job_id for listed in await covey.list_jobs()]
    await covey.delete_job(job.job_id)
    assert (await covey.health()).version == (await covey.ready()).version
    assert "# TYPE" in await covey.metrics()
    assert "Über/all" in await covey.report(fitted)


def test_the_client_covers_every_call_of_the_service(api, url, tmp_path):
    sent = []

    async def note(request):
        sent.append(f"{request.method.lower()} {request.url.path}")

    async def main():
        async with AsyncClient(url, event_hooks={"request": [note]}) as covey:
            await tour(covey, tmp_path)

    asyncio.run(main())
    missed = [
        f"{method} {path}"
        for path, methods in api.get("/openapi.json").json()["paths"].items()
        for method in methods
        if not path.startswith("/v2") and not path.endswith("/events") and path != "/"
        if not any(re.fullmatch(re.sub(r"{\w+}", "[^/]+", f"{method} {path}"), s) for s in sent)
    ]
    assert missed == []


def test_the_typed_options_are_the_services_own(api):
    schemas = api.get("/openapi.json").json()["components"]["schemas"]
    for call in ("Fit", "Predict", "Evaluate", "SelectK", "SelectEps", "Update", "Drift"):
        typed = typing.get_type_hints(getattr(options, f"{call}Options"))
        assert typed.keys() - schemas[f"{call}Request"]["properties"].keys() == {"idempotency_key"}


def test_a_method_shows_its_own_signature_and_help(client):
    assert list(inspect.signature(client.predict).parameters) == ["model", "table", "given"]
    assert client.fit.__doc__.startswith("Cluster")
    assert inspect.iscoroutinefunction(AsyncClient.fit)


def test_a_list_follows_its_pages(client, url):
    def two_at_most(request):
        limit = min(2, int(request.url.params["limit"]))
        request.url = request.url.copy_set_param("limit", limit)

    for _ in range(5):
        client.create_dataset(SHOPPERS)
    with Client(url, event_hooks={"request": [two_at_most]}) as paging:
        assert paging.list_datasets() == client.list_datasets()
        assert paging.list_datasets(3) == client.list_datasets()[:3]


def test_a_refusal_is_typed_whether_or_not_it_came_from_a_job(client, tmp_path):
    with pytest.raises(covey_client.InvalidInputError, match="Did you mean 'algorithm'") as direct:
        client.fit(SHOPPERS, algoritm="gmm")
    with pytest.raises(covey_client.InvalidInputError) as later:
        client.wait(client.submit(client.fit, SHOPPERS, algoritm="gmm"))
    assert (direct.value.status, direct.value.code) == (422, "unknown_option")
    assert str(direct.value) == str(later.value)
    assert direct.value.request_id
    (kept := tmp_path / "kept.csv").write_text("as it was")
    with pytest.raises(covey_client.NotFoundError):
        client.predict_to(kept, "no such?model", SHOPPERS)
    assert kept.read_text() == "as it was"


@pytest.mark.parametrize("status", [200, 404])
def test_another_kind_of_server_is_named_without_the_password(status):
    page = httpx.MockTransport(lambda _: httpx.Response(status, html="<h1>Hello</h1>"))
    with (
        Client("http://me:secret@127.0.0.1:1", transport=page) as client,
        pytest.raises(covey_client.CoveyError, match="Check the URL") as raised,
    ):
        client.health()
    assert "secret" not in str(raised.value)


def test_the_examples_in_the_docs_run(url):
    pages = ["client/README.md", "docs/client.md"]
    blocks = re.findall(
        r"```python\n(.*?)```", "".join((ROOT / p).read_text() for p in pages), re.S
    )
    script = "\n".join(blocks).replace("http://localhost:8000", url)
    script = script.replace('"customers"', '"documented"')
    assert len(blocks) > 4
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
