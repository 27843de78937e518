"""A fit and a prediction from the client, the command line and the page, with their memory."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from covey_client import Client
from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import SIZES, Row, count, duration, timed, times
from benchmarks.servers import Peak, Server, covey_server, plain_server
from benchmarks.whole import body, numeric, send

_FIT_SCRIPT = """
import sys, joblib, pandas
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
frame = pandas.read_csv(sys.argv[1])
model = make_pipeline(StandardScaler(), KMeans(10, n_init=10, random_state=0)).fit(frame)
joblib.dump(frame, sys.argv[1] + ".rows")
joblib.dump(model, sys.argv[1] + ".model")
print(frame.groupby(model[-1].labels_).mean())
"""
_PREDICT_SCRIPT = """
import sys, joblib, pandas
apart = joblib.load(sys.argv[1] + ".model").transform(pandas.read_csv(sys.argv[1]))
placed = pandas.DataFrame({"label": apart.argmin(axis=1), "distance": apart.min(axis=1)})
placed.to_csv(sys.argv[2], index=False)
"""
_CLIENT = "import pathlib, covey_client; covey_client.Client({url!r}).{call}"
_HTTPX = "import httpx; httpx.post({url!r}, content=open({file!r}, 'rb'), timeout=None).json()"
# Each runs in the browser, and gives milliseconds.
_PLACE_ON_THE_PAGE = """() => new Promise((done) => {
  const began = performance.now(), answer = document.querySelector(".placed [role=status]");
  const watch = new MutationObserver(() => (watch.disconnect(), done(performance.now() - began)));
  watch.observe(answer, { childList: true });
  document.querySelector(".trial form").requestSubmit();
})"""
_FETCH_AND_SHOW = """async ([path, body]) => {
  const began = performance.now(), answer = await fetch(path, { method: "POST", body });
  document.body.textContent = (await answer.json()).labels[0];
  return performance.now() - began;
}"""


class Spent(NamedTuple):
    seconds: float
    megabytes: list[int]
    """The caller's, and then the server's if there is one."""

    @property
    def memory(self) -> str:
        return " + ".join(f"{own:,}" for own in self.megabytes)


Pairs = Iterator[tuple[str, Spent, Spent]]


def _program(*command: object, server: Server | None = None, work: Any = None) -> Spent:
    """Its time, or that of the same `work` here. Memory is watched in a run of its own."""
    words = list(map(str, command))
    work = work or partial(subprocess.run, words, check=True, capture_output=True)
    seconds = timed(work, budget=2).seconds
    with (
        Peak(server.family() if server else []) as served,
        psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
    ):
        own = Peak([process])
        while process.poll() is None:
            own.note()
            time.sleep(0.005)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return Spent(seconds, [own.megabytes, *[served.megabytes] * bool(server)])


def _in_the_browser(server: Server, seconds: Callable[[], float]) -> Spent:
    browser = [one for one in psutil.Process().children(True) if "chrom" in one.name()]
    with Peak(browser) as own, Peak(server.family()) as served:
        taken = seconds()
    return Spent(taken, [own.megabytes, served.megabytes])


def _commands(covey: Server, file: Path, script: Spent) -> Pairs:
    program, out = Path(sys.executable).with_name("covey"), file.with_name("placed.csv")
    placing = _program(sys.executable, "-c", _PREDICT_SCRIPT, file, out)
    places = {
        "": (("--data-dir", file.parent), None),
        " --url": (("--url", covey.base_url), covey),
    }
    for flag, (where, server) in places.items():
        run = partial(_program, program, server=server)
        yield f"`covey fit{flag}`", run("fit", file, "-k", 10, "--alias", "m", *where), script
        yield f"`covey predict{flag}`", run("predict", "m", file, "-o", out, *where), placing


def _client(covey: Server, plain: Server, file: Path) -> Pairs:
    def theirs(path: str) -> Spent:
        code = _HTTPX.format(url=str(plain.base_url.join(path)), file=str(file))

        def work() -> Any:
            return plain.post(path, content=file.read_bytes()).raise_for_status().json()

        return _program(sys.executable, "-c", code, server=plain, work=work)

    def ours(call: str, work: Callable[[], Any]) -> Spent:
        call = call.format(f"pathlib.Path({str(file)!r})")
        code = _CLIENT.format(url=str(covey.base_url), call=call)
        return _program(sys.executable, "-c", code, server=covey, work=work)

    model = send(plain, "POST", "/fit", {"k": 10}, file.read_bytes()).json()["model_id"]
    with Client(str(covey.base_url)) as client:
        fit = ours("fit({}, k=10)", partial(client.fit, file, k=10))
        yield "the client's `fit`", fit, theirs("/fit?k=10")
        predict = ours("predict('m', {})", partial(client.predict, "m", file))
        yield "the client's `predict`", predict, theirs(f"/predict?model_id={model}")


def _page(covey: Server, plain: Server, page: Page, file: Path, script: Spent) -> Pairs:
    def fit() -> None:
        page.goto(f"{covey.base_url}/#/")
        page.locator("input[type=file]").set_input_files(file)
        # Playwright's own waits look again only twice a second.
        page.wait_for_function(
            "() => document.querySelector('.launch button')"
        ).as_element().click()
        page.wait_for_function("() => document.querySelector('[role=tabpanel]:not([hidden])')")

    def seconds_of(*code: Any) -> float:
        return statistics.median(page.evaluate(*code) for _ in range(30)) / 1000

    yield "the page: fit, with no k", _in_the_browser(covey, lambda: timed(fit).seconds), script
    page.get_by_role("tab", name="Try a new row").click()
    page.get_by_text("This row belongs to").wait_for()
    page.wait_for_load_state("networkidle")
    ours = _in_the_browser(covey, partial(seconds_of, _PLACE_ON_THE_PAGE))
    model = send(plain, "POST", "/fit", {"k": 10}, body(200, "x 16", "CSV")).json()["model_id"]
    page.goto(f"{plain.base_url}/openapi.json")
    call = [f"/predict?model_id={model}", f'{{"data": {numeric(200).head(1).write_json()}}}']
    theirs = _in_the_browser(plain, partial(seconds_of, _FETCH_AND_SHOW, call))
    yield "the page: place one row", ours, theirs


def from_a_file() -> Iterator[Row]:
    cells: dict[str, Row] = {}
    memory: dict[str, str] = {}
    with (
        covey_server() as covey,
        plain_server() as plain,
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as web,
    ):
        page = web.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        file = Path(folder, "table.csv")
        for rows in SIZES:
            file.write_bytes(body(rows, "x 16", "CSV"))
            script = _program(sys.executable, "-c", _FIT_SCRIPT, file)
            for way, ours, theirs in (
                *_commands(covey, file, script),
                *_client(covey, plain, file),
                *_page(covey, plain, page, file, script),
            ):
                both = f"{duration(ours.seconds)} / {duration(theirs.seconds)}"
                ratio = times(theirs.seconds / ours.seconds)
                cells.setdefault(way, {})[f"{count(rows)} x 16"] = f"{both}, {ratio}"
                memory[way] = f"{ours.memory} / {theirs.memory}"
    for way, row in cells.items():
        yield {"way": way, **row, "peak MB, most rows": memory[way]}
