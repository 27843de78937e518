"""The commands' arguments. Every start of `covey` loads this, so it imports next to nothing."""

import argparse
import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

_TABLE = "a CSV, Excel, Parquet, Arrow, JSON or .npy file, or - for standard input"
_MODEL = "a model's id, or an alias"
_ROWS = "a .csv, .parquet or .arrow file"
_BY_COLUMN = ("column_types.", "feature_weights.")


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Each sets `run`, which takes the parsed arguments."""
    for name, summary, add in [
        ("fit", "cluster a table and store the model", _fit),
        ("predict", "place a table's rows in a model's clusters", _predict),
        ("select-k", "compare numbers of clusters", _select_k),
        ("evaluate", "score a model, or labels that were made elsewhere", _evaluate),
        ("drift", "check whether a table is still like a model's fitted rows", _drift),
        ("report", "write a model's HTML report", _report),
        ("models", "list the models, or show or delete one", _models),
        ("alias", "show an alias's history, or move, roll back or delete it", _alias),
    ]:
        parser = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        add(parser)
        _add_common(parser)
        parser.set_defaults(run=_run, options={})


def _run(arguments: argparse.Namespace) -> int:
    from service.commands.running import run

    return run(arguments)


class _Option(argparse.Action):
    """Gathers the call's options in `options`. A list can be given in parts."""

    def __call__(self, parser: Any, arguments: Any, value: Any, _flag: Any = None) -> None:
        given = value if self.dest in ("set", "config") else {self.dest: value}
        arguments.options = _merged(arguments.options, {self.dest: True} if value == [] else given)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old.get(name), value) for name, value in new.items()}
    return old + new if isinstance(old, list) and isinstance(new, list) else new


def _model(name: str) -> str:
    if not name.strip("."):
        raise argparse.ArgumentTypeError("a name cannot be empty")
    return name


def _names(text: str) -> list[str]:
    if names := next(csv.reader([text], skipinitialspace=True)):
        return names
    raise argparse.ArgumentTypeError("give at least one name")


def _setting(text: str) -> dict[str, Any]:
    name, equals, written = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write NAME=VALUE, such as params.n_init=20")
    value: Any = written
    with suppress(ValueError):
        value = json.loads(written)
    first, *rest = name.split(".", 1 if name.startswith(_BY_COLUMN) else -1)
    for step in reversed(rest):
        value = {step: value}
    return {first: value}


def _config(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text if text.lstrip().startswith("{") else Path(text).read_bytes())
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(
            f"it is no JSON object, nor a file of one: {error}"
        ) from None
    if not isinstance(given, dict):
        raise argparse.ArgumentTypeError("the file must hold one JSON object")
    return given


def _option(parser: argparse.ArgumentParser, flags: str, help: str, **more: Any) -> None:
    if more.get("type") is _names:
        more["metavar"] = "A,B"
    parser.add_argument(*flags.split(), action=_Option, help=help, **more)


def _add_any_option(parser: argparse.ArgumentParser) -> None:
    example = "any option of the call: params.n_init=20, read.encoding=cp1250"
    _option(parser, "--set", example, type=_setting, metavar="NAME=VALUE")
    _option(parser, "--config", "options as a JSON object, or a file", type=_config, metavar="JSON")


def _add_space(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--features", "use just these columns", type=_names)
    _option(parser, "--ignore", "leave these columns out", type=_names)
    _option(parser, "--id-column", "the column that names the rows", metavar="COLUMN")
    _option(parser, "--weight-column", "the column that weighs the rows", metavar="COLUMN")
    _option(parser, "--metric", "euclidean, manhattan, cosine, gower, haversine, ...")
    _option(parser, "--preprocessing", "none takes numbers as they are", choices=["auto", "none"])
    _option(parser, "--seed", "0 by default", type=int)
    _add_any_option(parser)


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--url", help="use this server (COVEY_URL), with the key in COVEY_API_KEY")
    where.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="work here, in this folder (COVEY_DATA_DIR)"
    )


def _fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help=_TABLE)
    _option(parser, "--k -k", "the number of clusters; by default, Covey chooses")
    _option(parser, "--algorithm", "kmeans by default; gmm, hdbscan, auto, ...")
    _option(parser, "--alias", "a name to point at the new model")
    _option(parser, "--previous", "a model whose cluster ids and names carry over", metavar="MODEL")
    parser.add_argument("--output", "-o", type=Path, help=f"write each row's cluster to {_ROWS}")
    _add_kept(parser)
    _add_space(parser)


def _add_kept(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--keep-columns", "copy these columns to the output", type=_names)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=_model, help=_MODEL)
    parser.add_argument("table", help=_TABLE)
    parser.add_argument("--output", "-o", type=Path, help=f"write the rows to {_ROWS}")
    _add_kept(parser)
    _option(parser, "--on-error", "skip labels bad rows -1, and says why", choices=["fail", "skip"])
    _option(parser, "--explain", "give the reason for each row's cluster", nargs=0)
    _add_any_option(parser)


def _select_k(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help=_TABLE)
    _option(parser, "--k-min", "2 by default", type=int, metavar="K")
    _option(parser, "--k-max", "by default, the search widens as needed", type=int, metavar="K")
    _option(parser, "--methods", "elbow, silhouette, gap, bic, stability, ...", type=_names)
    _option(parser, "--algorithm", "kmeans by default")
    _add_space(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=_model, nargs="?", help=f"{_MODEL}; leave it out with --label-column"
    )
    parser.add_argument("table", nargs="?", help=f"{_TABLE}; by default, the fitted rows")
    _option(parser, "--label-column", "holds clusters that were made elsewhere", metavar="COLUMN")
    _option(parser, "--true-label-column", "holds known classes", metavar="COLUMN")
    _option(parser, "--metrics", "by default, all that apply", type=_names)
    _option(parser, "--stability", "refit, and compare", choices=["bootstrap", "seeds"])
    _option(parser, "--exact", "never sample the silhouette", nargs=0)
    _add_space(parser)


def _drift(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=_model, help=_MODEL)
    parser.add_argument("table", help=_TABLE)
    _add_any_option(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=_model, help=_MODEL)
    parser.add_argument("--output", "-o", type=Path, help="MODEL-report.html by default")
    parser.add_argument("--include-rows", action="store_true", help="list typical and unusual rows")


def _models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=_model, nargs="?", help=_MODEL)
    parser.add_argument("--delete", action="store_true", help="delete that model and its rows")
    parser.add_argument("--limit", type=int, metavar="N", help="list only the newest N")


def _alias(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=_model, help="the alias")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("model", type=_model, nargs="?", help=f"point it at this: {_MODEL}")
    change.add_argument("--rollback", action="store_true", help="undo its last move")
    change.add_argument("--delete", action="store_true", help="delete it; the model stays")
