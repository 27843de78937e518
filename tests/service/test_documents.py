import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import CUSTOMERS, ROOT, program

DOCUMENT = json.loads((ROOT / "openapi" / "openapi.json").read_text())
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "\ncurl " in page.read_text()
]


def test_the_openapi_file_is_current(api):
    assert api.get("/openapi.json").json() == DOCUMENT, "run `make openapi`"


def test_bounds_have_the_names_that_json_schema_gives_them():
    assert re.findall(r'"(?:ge|gt|le|lt)":', json.dumps(DOCUMENT)) == []
    dimensions = DOCUMENT["components"]["schemas"]["TextOptions"]["properties"]["dimensions"]
    assert {"type": "integer", "minimum": 2, "maximum": 1000} in dimensions["anyOf"]


def test_every_reference_resolves_and_every_call_states_the_error_shape():
    named = set(re.findall(r"#/components/schemas/([^\"]+)", json.dumps(DOCUMENT)))
    assert named <= DOCUMENT["components"]["schemas"].keys()
    for path, calls in DOCUMENT["paths"].items():
        shape = "application/json" if path.startswith("/v2") else "application/problem+json"
        for call in calls.values():
            assert shape in call["responses"]["4XX"]["content"]
            assert "422" not in call["responses"]


def test_every_example_works(api):
    fit = DOCUMENT["paths"]["/fit"]["post"]["requestBody"]["content"]["application/json"]["example"]
    job = api.post("/fit?async=true", json=fit | {"alias": "live"}).json()["job_id"]
    api.get(f"/jobs/{job}/events")
    values = {"model_id": "example", "name": "live", "kind": "scatter", "version": 1, "job_id": job}
    for path, calls in DOCUMENT["paths"].items():
        for method, call in calls.items():
            if method == "delete":
                continue
            bodies = call.get("requestBody", {}).get("content", {})
            body = {"json": bodies.get("application/json", {}).get("example")}
            if path == "/models/import":
                body = {"content": api.get("/models/example/export").content}
            answer = api.request(method, path.format(**values), **body)
            assert answer.is_success, (path, answer.text)
            if path == "/datasets" and method == "post":
                values["dataset_id"] = answer.json()["dataset_id"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_curl_commands_in_the_docs_run(api, page):
    program("curl")
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    script = "".join(block for block in blocks if "curl " in block).replace(
        "localhost:8000", api.base_url.netloc.decode()
    )
    strict = 'set -eo pipefail\ncurl() { command curl --fail-with-body "$@"; }\n'
    done = subprocess.run(["bash", "-c", strict + script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    for shown in re.findall(r'"(?:labels|names)": \[.*?\]', page.read_text()):
        assert shown.replace('": [', '":[') in done.stdout


def test_the_example_files_are_what_their_script_writes(tmp_path):
    script = tmp_path / "make_examples.py"
    script.write_bytes((CUSTOMERS.parent / script.name).read_bytes())
    subprocess.run([sys.executable, script], check=True)
    for example in CUSTOMERS.parent.glob("*.csv"):
        assert (tmp_path / example.name).read_bytes() == example.read_bytes()


def test_swagger_ui_uploads_a_file_with_no_other_host(api):
    hosts = set()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.on(
            "request", lambda request: hosts.update(re.findall("^https?://([^/]+)", request.url))
        )
        page.goto(str(api.base_url.join("/docs")))
        call = page.locator("#operations-Clustering-fit")
        call.locator(".opblock-summary-control").click()
        call.get_by_label("Request content type").select_option("multipart/form-data")
        call.locator("input[type=file]").set_input_files(CUSTOMERS)
        call.get_by_role("button", name="Execute").click()
        expect(call.locator(".live-responses-table")).to_contain_text(
            '"n_rows": 400', timeout=60_000
        )
    assert hosts == {api.base_url.netloc.decode()}
