import io
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl
import pytest
import xlsxwriter

from core.algorithms.registry import ALGORITHMS
from core.fitting import fit
from core.options import FitOptions
from core.preprocessing.sources import Findings
from core.tables.reader import read_table
from core.tables.records import table_from_json
from core.tables.table import Table, table_of

ROOT = Path(__file__).parent.parent
CUSTOMERS = ROOT / "examples" / "customers.csv"
SHOPPERS = [
    {"spend": spend, "visits": visits}
    for spend, visits in zip(
        [9, 15, 11, 13, 12, 180, 220, 200], [1, 3, 2, 1, 2, 21, 18, 24], strict=True
    )
]


class Server(NamedTuple):
    client: httpx.Client
    process: subprocess.Popen


def free_port():
    """A connection that has just closed holds it for a minute, so no other socket is given it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@contextmanager
def running_server(data_dir, *arguments, program=None, variables=None, probe="/readyz", **popen):
    port = free_port()
    command = [*(program or [Path(sys.executable).with_name("covey")]), "serve", "--port", port]
    process = subprocess.Popen(
        [*map(str, [*command, "--data-dir", data_dir, *arguments])],
        **{"env": os.environ | (variables or {})} | popen,
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            eventually(lambda: process.poll() is not None or _answers(client, probe), 240)
            assert process.poll() is None
            yield Server(client, process)
    finally:
        process.terminate()
        process.wait()


def _answers(client, probe):
    with suppress(httpx.TransportError):
        return client.get(probe).status_code == 200
    return False


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name) or lacking(name)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def table(data):
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray):
        return table_of(None, [pl.Series(column) for column in np.ascontiguousarray(data.T)], "npy")
    if isinstance(data, str | bytes):
        return read_table(data.encode() if isinstance(data, str) else data)
    return table_from_json(data)


def fitted(data, **options):
    return fit(table(data), FitOptions(**options))


def with_k(algorithm, k=3):
    """The options for an algorithm, with `k` if it takes one."""
    return {"algorithm": algorithm} | ({"k": k} if ALGORITHMS[algorithm].takes_k else {})


def predicted(model, data):
    """The assignment, and the codes of the warnings."""
    findings = Findings()
    return model.predict(table(data), findings), [notice.code for notice in findings.notices]


def warning_codes(model):
    return [notice.code for notice in model.summary.warnings]


def codes(answer):
    return {warning["code"] for warning in answer["warnings"]}


def groups(sizes, columns=2, spread=1.0, apart=12.0, seed=0):
    """Gaussian groups whose centres lie at least `apart` from each other, and their labels."""
    random = np.random.default_rng(seed)
    centres = []
    while len(centres) < len(sizes):
        centre = random.uniform(0, 2 * apart * len(sizes) ** (1 / columns), columns)
        if all(np.linalg.norm(centre - other) >= apart for other in centres):
            centres.append(centre)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return np.array(centres)[labels] + random.normal(0, spread, (len(labels), columns)), labels


def squared_distances(points, centres):
    gaps = np.asarray(points, np.float64)[:, None] - np.asarray(centres, np.float64)
    return np.square(gaps).sum(axis=2)


def workbook(sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return file.getvalue()
