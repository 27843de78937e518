"""A fit from the client, the command line and the page, from the file to the segments."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from covey_client import Client
from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import SIZES, Row, count, duration, timed, times
from benchmarks.servers import covey_server, plain_server
from benchmarks.whole import body, send

_SCRIPT = """
import sys, joblib, pandas
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale
frame = pandas.read_csv(sys.argv[1])
model = KMeans(10, n_init=10, random_state=0).fit(scale(frame))
joblib.dump((model, frame), sys.argv[1] + ".model")
print(frame.groupby(model.labels_).mean())
"""


def _seconds(*command: object) -> float:
    run = partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)
    return timed(run, budget=3).seconds


def _on_the_page(page: Page, file: Path) -> None:
    page.goto("/#/")
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Find segments", exact=True).click()
    page.get_by_role("tabpanel").wait_for()


def from_a_file() -> Iterator[Row]:
    program = Path(sys.executable).with_name("covey")
    with (
        covey_server() as covey,
        plain_server() as plain,
        Client(str(covey.base_url)) as client,
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as web,
    ):
        browser = web.chromium.launch(executable_path=shutil.which("chromium"))
        page, file = browser.new_page(base_url=str(covey.base_url)), Path(folder, "table.csv")
        for rows in SIZES:
            file.write_bytes(body(rows, "x 16", "CSV"))
            script = _seconds(sys.executable, "-c", _SCRIPT, file)
            fit = (program, "fit", file, "-k", 10)
            alone = _seconds(*fit, "--data-dir", folder)
            served = _seconds(*fit, "--url", covey.base_url)
            on_the_page = timed(partial(_on_the_page, page, file)).seconds
            ours = timed(partial(client.fit, file, k=10)).seconds
            theirs = timed(
                partial(send, plain, "POST", "/fit", {"k": 10}, file.read_bytes())
            ).seconds
            both = f"{duration(ours)} / {duration(theirs)}"
            yield {
                "rows x 16": count(rows),
                "plain script": duration(script),
                "`covey fit`": f"{duration(alone)}, {times(script / alone)}",
                "with `--url`": f"{duration(served)}, {times(script / served)}",
                "the page, with no k": f"{duration(on_the_page)}, {times(script / on_the_page)}",
                "client / plain service": f"{both}, {times(theirs / ours)}",
            }
