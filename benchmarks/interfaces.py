"""A fit from the command line and from the page, from the file to the segments."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import SIZES, Row, count, duration, timed, times
from benchmarks.servers import covey_server
from benchmarks.whole import body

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
    with covey_server() as covey, tempfile.TemporaryDirectory() as folder, sync_playwright() as web:
        browser = web.chromium.launch(executable_path=shutil.which("chromium"))
        page, file = browser.new_page(base_url=str(covey.base_url)), Path(folder, "table.csv")
        for rows in SIZES:
            file.write_bytes(body(rows, "x 16", "CSV"))
            script = _seconds(sys.executable, "-c", _SCRIPT, file)
            fit = (program, "fit", file, "-k", 10)
            alone = _seconds(*fit, "--data-dir", folder)
            served = _seconds(*fit, "--url", covey.base_url)
            yield {
                "rows x 16": count(rows),
                "plain script": duration(script),
                "`covey fit`": f"{duration(alone)}, {times(script / alone)}",
                "with `--url`": f"{duration(served)}, {times(script / served)}",
                "the page, with no k": duration(timed(partial(_on_the_page, page, file)).seconds),
            }
