import json
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from service.cli import main
from tests.support import CUSTOMERS, ROOT

COVEY = Path(sys.executable).with_name("covey")


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    """The command, in this process. Gives its exit code, its output and its messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["covey", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COVEY_URL", raising=False)
    monkeypatch.setenv("COVEY_DATA_DIR", str(tmp_path / "data"))
    return run


@pytest.fixture(params=["local", "server"])
def covey(request, run, monkeypatch):
    if request.param == "server":
        monkeypatch.setenv("COVEY_URL", request.getfixturevalue("url"))

    def covey(*arguments):
        status, out, err = run(*arguments)
        assert status == 0, err
        return json.loads(out) if "--json" in arguments else out

    return covey


def test_from_a_file_to_a_report(covey, client, model):
    expected = client.assignments(model).labels
    shown = covey("fit", CUSTOMERS, "-k", 4, "--alias", "cli", "-o", "fitted.parquet")
    assert all(cluster.name in shown for cluster in model.clusters)
    assert pl.read_parquet("fitted.parquet")["label"].to_list() == expected

    assert covey("predict", "cli", CUSTOMERS, "--json")["labels"] == expected
    piped = pl.read_csv(covey("predict", "cli", CUSTOMERS, "--keep-columns", "avg_basket").encode())
    assert (piped.columns[0], piped["label"].to_list()) == ("avg_basket", expected)

    assert "Recommended k: 4" in covey("select-k", CUSTOMERS, "--k-max", 6)
    silhouette = f"{client.evaluate(model).metrics['silhouette']:.3f}"
    assert re.search(rf"silhouette +{silhouette}", covey("evaluate", "cli", "--stability", "seeds"))
    labelled = covey("evaluate", "fitted.parquet", "--label-column", "label", "--json")
    assert len(labelled["clusters"]) == 4

    assert covey("report", "cli", "--json") == {"path": "cli-report.html"}
    assert model.clusters[0].name in Path("cli-report.html").read_text()
    assert re.search(r"m_\w{24} +cli +kmeans +4 +400", covey("models"))


def test_options_reach_the_call_and_a_model_can_be_deleted(covey):
    Path("options.json").write_text('{"k": 2, "params": {"max_iter": 50}}')
    options = "--config options.json --set params.n_init=2"
    options += " --ignore avg_basket --ignore recency_days"
    fitted = covey("fit", CUSTOMERS, *options.split(), "--json")
    assert fitted["config"]["params"].items() >= {"max_iter": 50, "n_init": 2}.items()
    assert (fitted["k"], fitted["config"]["ignore"]) == (2, ["avg_basket", "recency_days"])
    covey("models", fitted["model_id"], "--delete")
    assert fitted["model_id"] not in covey("models")


def test_drift_a_refit_and_the_way_back(covey):
    pl.read_csv(CUSTOMERS).with_columns(pl.col("recency_days") + 60).write_csv("later.csv")
    first = covey("fit", CUSTOMERS, "-k", 4, "--alias", "turning", "--json")["model_id"]
    assert covey("drift", "turning", CUSTOMERS) == "No drift in 400 rows\n"
    assert re.match(r"Drift in 400 rows.*'recency_days'", covey("drift", first, "later.csv"), re.S)

    second = covey("fit", "later.csv", "--previous", "turning", "--json")["model_id"]
    assert covey("alias", "turning", second) == f"turning points at {second}\n"
    assert covey("alias", "turning", "--rollback", "--json")["model_id"] == first
    assert re.findall(r"m_\w+", covey("alias", "turning")) == [first, second, first]
    covey("alias", "turning", "--delete")
    covey("models", first, "--delete")


def test_the_commands_in_the_docs_run(run):
    Path("examples").symlink_to(CUSTOMERS.parent)
    lines = re.findall(r"^covey (.*)", (ROOT / "docs" / "command-line.md").read_text(), re.M)
    assert {run(*shlex.split(line))[0] for line in lines} == {0}


def test_users_text_is_neither_markup_nor_control_codes(run, monkeypatch):
    name, level = "[red]a[/b] :smile:", "\x1b]0;x\x07\x9b2J\u202e"
    records = [{name: n % 2 * 50 + n, "plan\x1b[2J": level if n % 2 else "b"} for n in range(20)]
    Path("odd.json").write_text(json.dumps(records))
    printed = "".join(run("fit", "odd.json", "-k", 2, "--alias", "odd")[1:])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    printed += "".join(run("predict", "odd", "odd.json", "--keep-columns", "plan\x1b[2J")[1:])
    printed += run("predict", "odd", CUSTOMERS)[2] + run("models", "odd", "--json")[1]
    assert name in printed
    assert "20 rows, placed by" in printed
    assert r"\x1b]0;x\x07\x9b2J\u202e" in printed
    assert all(line.isprintable() for line in printed.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["fit", CUSTOMERS, "--features", "total_amont"], 1, "Did you mean 'total_amount'"),
        (["predict", "nobody", CUSTOMERS], 1, "`covey models` lists"),
        (["models", "nobody", "--json"], 1, '"code": "model_not_found"'),
        (["models", ""], 2, "empty"),
        (["fit", "absent.csv"], 2, "absent.csv: No such file"),
        (["fit", CUSTOMERS, "-o", "out.txt"], 2, ".parquet"),
        (["fit", CUSTOMERS, "-o", "absent/out.csv"], 2, "absent: No such file"),
        (["predict", "any", "own.csv", "-o", "./own.csv"], 2, "would replace the table"),
        (["fit", CUSTOMERS, "--set", "k"], 2, "NAME=VALUE"),
        (["fit", CUSTOMERS, "--data-dir", "own.csv"], 2, "own.csv"),
        (["fit", CUSTOMERS, "--set", "table=a"], 2, "no option 'table'"),
        (["fit", CUSTOMERS, "-k", 2, "-o", "a.csv", "--keep-columns", "x"], 1, "is stored, as m_"),
        (["alias", "nobody"], 1, "`covey models` lists"),
        (["alias", "two words", "other"], 1, "up to 64 letters"),
        (["alias", "live", "other", "--rollback"], 2, "not allowed with"),
        (["evaluate"], 2, "Name a model"),
        (["models", "--url", "ftp://127.0.0.1"], 2, "The URL"),
    ],
)
def test_a_failure_has_its_exit_code_and_one_clear_message(run, arguments, status, named):
    Path("own.csv").write_text("a\n1\n")
    code, out, err = run(*arguments)
    assert (code, out) == (status, "")
    assert named in err


def test_a_server_that_is_down(run, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        status, _, err = run("models", "--url", f"127.0.0.1:{held.getsockname()[1]}")
    assert status == 3
    assert "No answer from http://127.0.0.1" in err


def test_it_reads_a_pipe_and_stops_quietly_when_its_own_closes(url, model):
    header, _, rows = CUSTOMERS.read_text().partition("\n")
    script = f'"{COVEY}" predict {model.model_id} - --url {url} | head -1; exit $PIPESTATUS'
    done = subprocess.run(
        ["bash", "-c", script], input=f"{header}\n{rows * 20}", capture_output=True, text=True
    )
    assert (done.returncode, done.stdout[:9], done.stderr) == (141, "id,label,", "")


def test_help_and_a_call_to_a_server_load_no_numeric_library():
    script = (
        "import sys, service.commands; light = set(sys.modules); import service.commands.running\n"
        "print(light & {'rich', 'httpx', 'pydantic'}, sys.modules.keys() & {'numpy', 'polars'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() set()\n"
