"""The web page, in Chromium, against a real server."""

import csv
import io
import json
import os
import re
import subprocess

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.distance import cdist

from tests.support import CUSTOMERS, groups, program, running_server

MARKUP = "<img src=x onerror=alert(1)>"
SHELL = 'it\'s $(touch ran) `touch ran` "a\\b";type=x'
DESKTOP, PHONE = {"width": 1100, "height": 740}, {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def watched(api):
    """One tab for all tests, and its faults: errors, broken policies, calls to other hosts."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(base_url=str(api.base_url), reduced_motion="reduce")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page.on("request", lambda call: "//127.0.0.1:" in call.url or faults.append(call.url))
        yield page, faults


@pytest.fixture
def page(watched):
    page, faults = watched
    faults.clear()
    page.set_viewport_size(DESKTOP)
    yield page
    page.keyboard.press("Escape")
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def choose(page, content, name="table.csv"):
    page.goto("/#/")
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def drop(page, file):
    script = """([name, text]) => {
        const dragged = new DataTransfer();
        dragged.items.add(new File([text], name));
        return dragged;
    }"""
    dragged = page.evaluate_handle(script, [file.name, file.read_text()])
    page.dispatch_event("main", "drop", {"dataTransfer": dragged})
    expect(page.get_by_role("heading", level=1)).to_have_text(file.name)


def find_segments(page, api):
    press(page, "Find segments")
    return shown_model(page, api)


def shown_model(page, api):
    expect(page.get_by_role("tablist")).to_be_visible()
    return api.get(re.search(r"#(/models/\w+)", page.url)[1]).json()


def reopen(page, api, content, **options):
    model = api.post("/fit", params={"config": json.dumps(options)}, content=content).json()
    page.goto(f"/#/models/{model['model_id']}")
    return model


def settle(page):
    expect(page.locator("[aria-busy=true]:visible")).to_have_count(0)
    assert page.locator("[role=alert]").all_inner_texts() == []
    assert not re.search(
        r"(?<!is )undefined|NaN|\[object|(?<!:)\bnull\b", page.locator("main").inner_text()
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def download(page, name):
    with page.expect_download() as saved:
        press(page, name)
    return saved.value.path().read_text("utf-8-sig")


def run_shown(page, label, folder, **variables):
    script = page.get_by_role("region", name=label).inner_text()
    command = [program("bash"), "-euc", script]
    return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)


def dataset_ids(api):
    return [item["dataset_id"] for item in api.get("/datasets").json()["items"]]


def as_csv(columns):
    return pl.DataFrame(columns).write_csv().encode()


def test_files_are_served_with_a_strict_policy_and_from_their_folder_only(api):
    home = api.get("/")
    assert "default-src 'none'" in home.headers["content-security-policy"]
    assert "unsafe" not in home.headers["content-security-policy"]
    assert api.get("/", headers={"If-None-Match": home.headers["etag"]}).status_code == 304
    assert api.get("/static/example.csv").content == CUSTOMERS.read_bytes()
    for path in ("%2e%2e/app.py", "model", "a%00b", "a" * 5000):
        assert api.get(f"/static/{path}").json()["status"] == 404


def test_from_the_example_to_a_labelled_table(page, api, tmp_path):
    stored = dataset_ids(api)
    page.goto("/")
    press(page, "Try the example")
    page.get_by_role("checkbox", name="avg_basket").uncheck()
    model = find_segments(page, api)
    assert model["config"]["features"] == ["total_amount", "purchase_count", "recency_days"]

    options = page.get_by_role("listbox").get_by_role("option")
    expect(options).to_have_count(4)
    options.nth(3).click()
    profile = api.get(f"/models/{model['model_id']}/profile").json()["clusters"][3]
    detail = page.get_by_role("region", name="The chosen segment")
    expect(detail).to_contain_text(profile["rule"]["text"])
    expect(detail).to_contain_text(profile["typical"][0]["id"])
    press(page, "Rename")
    page.keyboard.type("Best of all\n")
    expect(options.nth(3)).to_contain_text("Best of all")

    panel = open_tab(page, "Try a new row")
    placed = panel.get_by_role("status").get_by_role("heading", level=2)
    expect(placed).to_have_text("Best of all")
    for name, value in {"total_amount": "40", "purchase_count": "2", "recency_days": "300"}.items():
        panel.get_by_label(name).fill(value)
    lapsed = max(model["clusters"], key=lambda cluster: cluster["center"]["recency_days"])
    expect(placed).to_have_text(lapsed["name"])
    expect(panel.get_by_role("row", name="recency_days")).to_contain_text("300")

    panel = open_tab(page, "Charts")
    expect(panel.get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
    panel.get_by_label("Axes").select_option("Two columns")
    panel.get_by_label("Across").select_option("avg_basket")
    assert ">avg_basket<" in download(page, "SVG")
    rows = list(csv.DictReader(io.StringIO(download(page, "Labelled table"))))
    assert (len(rows), rows[0]["total_amount"]) == (400, "66.45")
    assert sum(row["name"] == "Best of all" for row in rows) == model["clusters"][3]["size"]
    assert "Best of all" in download(page, "Report")

    open_tab(page, "Use the API")
    again = json.loads(run_shown(page, "Fit this model again", tmp_path))
    assert again["clusters"] == model["clusters"]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy: Get the report")
    expect(page.locator("#toast")).to_have_text("Copied.")
    assert f"{model['model_id']}/report" in page.evaluate("navigator.clipboard.readText()")

    expect(open_tab(page, "Why 4?")).to_contain_text("Covey recommends 4 segments")
    page.get_by_role("button", name="Run again with 3").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("3 segments in Example customers")
    assert dataset_ids(api) == stored


def test_by_keyboard_alone(page, api):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    page.goto("/")
    for name in ("Try the example", "Find segments"):
        tab_to(page.get_by_role("button", name=name))
        page.keyboard.press("Enter")
    canvas = page.locator("canvas")
    tab_to(canvas)
    before = canvas.screenshot()
    assert canvas.screenshot() == before
    page.keyboard.press("ArrowRight")
    assert canvas.screenshot() != before
    tab_to(page.get_by_role("option", selected=True))
    page.keyboard.press("ArrowDown")
    tab_to(page.get_by_role("button", name="Rename"))
    page.keyboard.press("Enter")
    page.keyboard.type("Second\n")
    expect(page.get_by_role("button", name="Rename")).to_be_focused()
    assert shown_model(page, api)["clusters"][1]["name"] == "Second"


def test_markup_formulas_and_shell_words_stay_text(page, api, tmp_path):
    points, labels = groups([20, 20])
    kinds = np.array([MARKUP, "=1+1"])[labels]
    content = as_csv({MARKUP: points[:, 0], SHELL: points[:, 1], "种类": kinds, "n": labels * 5})
    name = "-a b,c;d'$(touch ran).csv"
    (tmp_path / name).write_bytes(content)
    choose(page, content, name)
    page.get_by_label("Type of n", exact=True).select_option("category")
    model = find_segments(page, api)
    assert model["config"]["column_types"] == {"n": "category"}
    press(page, "Rename")
    page.keyboard.insert_text(f"={MARKUP}")
    press(page, "Save")
    expect(page.get_by_role("heading", name=f"={MARKUP}")).to_be_visible()
    for tab in ("Segments", "Compare", "Unusual rows", "Try a new row", "Use the API"):
        expect(open_tab(page, tab)).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0

    refitted = json.loads(run_shown(page, "Fit this model again", tmp_path))
    assert refitted["config"] == model["config"]
    assert json.loads(run_shown(page, "Place a new row", tmp_path))["names"] == [f"={MARKUP}"]
    run_shown(page, "Get the labelled table", tmp_path)
    labelled = download(page, "Labelled table")
    assert labelled == (tmp_path / "segments.csv").read_text()
    cells = {cell for row in csv.reader(io.StringIO(labelled)) for cell in row}
    assert {"'=1+1", f"'={MARKUP}", "种类", SHELL} <= cells
    assert not (tmp_path / "ran").exists()


def test_order_lines_become_customers(page, api, tmp_path):
    stored, orders = dataset_ids(api), CUSTOMERS.with_name("orders.csv")
    choose(page, orders.read_bytes(), orders.name)
    press(page, "Make one row for each customer")
    expect(page.locator("main")).to_contain_text("60 customers")
    model = find_segments(page, api)
    open_tab(page, "Use the API")
    again = json.loads(run_shown(page, "Fit this model again", orders.parent))
    assert (again["n_rows"], again["clusters"]) == (60, model["clusters"])
    assert dataset_ids(api) == stored


def odd_models():
    random = np.random.default_rng(0)
    points, labels = groups([60, 40, 30])
    plane = as_csv({"x": [*points[:, 0], 500], "y": [*points[:, 1], -500]})
    topics = np.array(
        ["my card was lost in the", "send money abroad to a", "退款 一直 没有 到 我 的"]
    )
    notes = [f"{topic} place {at}" for at, topic in enumerate(topics[labels])]
    wide = as_csv({f"measure_{at}": random.normal(size=300) for at in range(200)})
    return {
        "noise": (plane, {"algorithm": "hdbscan"}),
        "only noise": (plane, {"algorithm": "dbscan", "params": {"eps": 1e-6}}),
        "one segment of one column": (plane, {"k": 1, "features": ["x"]}),
        "100 segments of 200 columns": (wide, {"k": 100}),
        "more segments than a profile holds": (as_csv(random.normal(size=(600, 1))), {"k": 503}),
        "distances": (
            as_csv(cdist(points, points)),
            {"algorithm": "hdbscan", "metric": "precomputed"},
        ),
        "text": (as_csv({"note": notes}), {"k": 3}),
        "no rows": (plane, {"algorithm": "gmm", "k": 3, "store_rows": False}),
    }


@pytest.mark.parametrize("case", odd_models())
def test_odd_models_open_by_their_address_at_phone_width(page, api, case):
    content, options = odd_models()[case]
    page.set_viewport_size(PHONE)
    model = reopen(page, api, content, **options)
    expect(page.locator("h1 + p")).to_contain_text(model["model_id"])
    segments = page.locator("[role=option]")
    expect(segments).to_have_count(model["k"] + bool(model["n_noise"]))
    segments.last.click()
    settle(page)
    for tab in page.locator("[role=tab]", has_text=re.compile("Compare|Unusual|Try|API")).all():
        tab.click()
        settle(page)


@pytest.mark.parametrize("kind", ["times", "vectors", "many columns"])
def test_a_typical_row_is_placed_in_its_own_segment(page, api, kind):
    points, labels = groups([20, 10], columns=210)
    rows = {
        "times": [{"seen": f"2024-03-05 {10 + 9 * at}:{10 + n}"} for n, at in enumerate(labels)],
        "vectors": [{"embedding": point[:3]} for point in (points + 99 * labels[:, None]).tolist()],
        "many columns": [
            {f"c{n}": value for n, value in enumerate(row)} for row in points.tolist()
        ],
    }[kind]
    model = reopen(page, api, json.dumps(rows), k=2, features=list(rows[0]))
    page.get_by_role("listbox").get_by_role("option").last.click()
    answer = open_tab(page, "Try a new row").get_by_role("status")
    expect(answer.get_by_role("heading", level=2)).to_have_text(model["clusters"][1]["name"])
    assert answer.locator(".notice").all_inner_texts() == []


def test_inherited_ids_keep_their_names_and_an_updated_model_has_no_rows(page, api):
    points, labels = groups([60, 40, 30])
    first = api.post("/fit?k=3", content=as_csv(points)).json()["model_id"]
    api.patch(f"/models/{first}", json={"names": {"2": "The last"}})
    model = reopen(page, api, as_csv(points[labels != 1]), k=2, previous=first)
    assert [cluster["id"] for cluster in model["clusters"]] == [0, 2]
    page.get_by_role("option", name="The last").click()
    expect(open_tab(page, "Try a new row").get_by_role("status")).to_contain_text("The last")

    path = f"/models/{model['model_id']}/update"
    updated = api.post(path, content=as_csv(points[labels == 0])).json()
    page.goto(f"/#/models/{updated['model_id']}")
    expect(page.locator("main")).to_contain_text("rows not kept")
    settle(page)


def test_an_earlier_model_is_listed_refitted_from_its_rows_and_deleted(page, api):
    points, _ = groups([30, 20, 10])
    content = "größe;preis\n" + "".join(f"{x:.2f};{y:.2f}\n" for x, y in points).replace(".", ",")
    sent = content.encode("cp1252")
    first = reopen(page, api, sent, k=2, read={"encoding": "cp1252"})
    page.get_by_role("link", name="Models").click()
    page.get_by_role("link", name=first["model_id"]).click()
    open_tab(page, "Why 2?")
    press(page, "Try 3")
    expect(page.get_by_role("heading", level=1)).to_have_text("3 segments")
    assert (
        shown_model(page, api)["clusters"]
        == api.post("/fit?k=3&read.encoding=cp1252", content=sent).json()["clusters"]
    )

    press(page, "Adjust")
    page.get_by_role("checkbox", name="größe").uncheck()
    assert find_segments(page, api)["config"]["features"] == ["preis"]

    page.get_by_role("link", name="Models").click()
    press(page, f"Delete {first['model_id']}")
    press(page, "Delete")
    expect(page.get_by_role("link", name=first["model_id"])).to_have_count(0)
    page.goto(f"/#/models/{first['model_id']}")
    expect(page.get_by_role("alert")).to_contain_text(first["model_id"])


def test_errors_are_told_in_words_and_the_work_goes_on(page, api, tmp_path):
    choose(page, b"", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("empty")
    page.get_by_role("link", name="Choose another file").click()
    (file := tmp_path / "moved.csv").write_text("a,b\n1,5\n2,7\n9,1\n")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("heading", name=file.name)).to_be_visible()
    file = file.rename(tmp_path / "dropped.csv")
    press(page, "Find segments")
    expect(page.get_by_role("alert")).to_contain_text("changed or moved")
    press(page, "Close")

    drop(page, file)
    page.get_by_text("Read as CSV").click()
    page.get_by_label("Values that mean missing").fill("7")
    press(page, "Read again")
    expect(page.get_by_text("1 missing")).to_be_visible()
    page.get_by_label("Number of segments").fill("7")
    press(page, "Find segments")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("7.*3|3.*7"))
    press(page, "Close")
    page.context.set_offline(True)
    press(page, "Find segments")
    expect(page.get_by_role("alert")).to_contain_text("Covey cannot be reached")
    press(page, "Close")
    page.context.set_offline(False)
    page.get_by_label("Number of segments").fill("2")
    page.get_by_label("Keep the rows").uncheck()
    assert find_segments(page, api)["config"]["store_rows"] is False
    assert len(download(page, "Labelled table").splitlines()) == 4


def test_a_long_fit_shows_its_progress_and_can_be_cancelled(page, api):
    rows = np.random.default_rng(0).normal(size=(20_000, 30)).round(2)
    choose(page, as_csv(rows))
    page.get_by_label("Method").select_option("gmm")
    page.get_by_label("Number of segments").fill("150")
    newest = api.get("/models").json()["items"][:1]
    press(page, "Find segments")
    expect(page.get_by_role("dialog")).to_contain_text("Finding segments")
    with page.expect_response(lambda answer: "/jobs/" in answer.url) as polled:
        pass
    expect(page.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"^0\.\d"))
    press(page, "Cancel")
    expect(page.locator("#toast")).to_have_text("Cancelled.")
    assert api.get(polled.value.url).json()["status"] == "cancelled"
    assert api.get("/models").json()["items"][:1] == newest
    expect(page.get_by_label("Number of segments")).to_have_value("150")


def test_a_key_is_asked_for_and_kept_out_of_the_commands(page, tmp_path):
    keys = {
        "COVEY_API_KEYS": "a-full-key-for-this-test",
        "COVEY_PREDICT_KEYS": "a-key-that-predicts",
    }
    with running_server(tmp_path / "data", "--job-workers", "1", variables=keys) as server:
        page.goto(str(server.client.base_url))
        for key, complaint in [("wrong", "not accepted"), (keys["COVEY_PREDICT_KEYS"], "full key")]:
            page.get_by_label("API key").fill(key)
            press(page, "Continue")
            expect(page.get_by_role("alert")).to_contain_text(complaint)
        page.get_by_label("API key").fill(keys["COVEY_API_KEYS"])
        press(page, "Continue")
        press(page, "Try the example")
        press(page, "Find segments")
        open_tab(page, "Use the API")
        placed = run_shown(page, "Place a new row", tmp_path, COVEY_API_KEY=keys["COVEY_API_KEYS"])
        assert json.loads(placed)["labels"] == [0]
        assert keys["COVEY_API_KEYS"] not in page.content()
        press(page, "Forget key")
        expect(page.get_by_label("API key")).to_be_visible()


def test_a_refit_of_a_subdivision_keeps_an_option_that_was_cleared(page, api):
    points = np.random.default_rng(0).normal(size=(120, 3))
    content = as_csv(dict(zip("abc", points.T, strict=True)))
    parent = api.post("/fit?k=2&ignore=c", content=content).json()["model_id"]
    reopen(page, api, content, k=2, ignore=[], within={"model_id": parent, "clusters": [0]})
    open_tab(page, "Why 2?")
    page.get_by_label("Another number").fill("3")
    press(page, "Run again")
    expect(page.get_by_role("heading", level=1)).to_have_text("3 segments")
    assert shown_model(page, api)["config"]["ignore"] == []


def test_a_table_too_wide_to_name_in_an_address_is_labelled(page, api):
    points, _ = groups([10, 10])
    columns = {"x": points[:, 0], "y": points[:, 1]}
    columns |= {f"{'a long name ' * 20}{at}": np.ones(20) for at in range(400)}
    model = api.post("/fit?k=2", content=as_csv(columns)).json()
    page.goto(f"/#/models/{model['model_id']}")
    header = next(csv.reader(io.StringIO(download(page, "Labelled table"))))
    assert set(columns) < set(header)
