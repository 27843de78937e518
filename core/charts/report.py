"""One HTML file that says all there is to say of a model, with no script and no link."""

from functools import cache
from typing import TYPE_CHECKING, Any

from core.charts import kinds
from core.charts.kinds import Kind
from core.charts.render import as_svg
from core.charts.style import MOST_GROUPS, Subject
from core.errors import InvalidError, counted
from core.model import Model
from core.progress import advance, stage
from core.segments import wording
from core.segments.fitted import FittedRows
from core.segments.unusual import most_unusual

if TYPE_CHECKING:
    from jinja2 import Template

_WIDTH, _FULL_WIDTH = 660, 960
_WITHOUT_LEGEND = ("k-curves", "k-distance", "separation", "silhouette")
_QUICK_ROWS, _UNUSUAL_ROWS = 3000, 10
_QUICK_ALGORITHMS = ("kmeans", "minibatch_kmeans", "bisecting_kmeans")
# After Kaufman and Rousseeuw (1990).
_VERDICTS = [(0.7, "strong"), (0.5, "clear"), (0.25, "moderate"), (-2.0, "weak")]


def write_report(
    model: Model, rows: FittedRows | None, model_id: str, created_at: str, include_rows: bool
) -> str:
    """Unless `include_rows`, it lists no members and no unusual rows."""
    subject = Subject(model, rows, names_rows=include_rows)
    with stage("profiling", 0, 0.3):
        subject.whole_profile = subject.profile("all")
    with stage("drawing", 0.3, 1):
        pictures = _pictures(subject)
    silhouette = model.summary.metrics.get("silhouette")
    return _template().render(
        summary=model.summary,
        profile=subject.whole_profile,
        pictures=pictures,
        model_id=model_id,
        day=created_at[:10],
        include_rows=include_rows,
        unusual=_unusual(subject) if rows and include_rows else [],
        silhouette=silhouette,
        verdict=next(word for bar, word in _VERDICTS if (silhouette or 0) > bar),
        is_cut=len(subject.groups) > MOST_GROUPS,
    )


def _pictures(subject: Subject) -> dict[Kind, str]:
    summary = subject.model.summary
    left_out = {"sizes", "elbow"}
    if "eps" not in summary.config["params"]:
        left_out.add("k-distance")
    is_quick = summary.algorithm in _QUICK_ALGORITHMS or summary.n_rows <= _QUICK_ROWS
    if "dbscan" in summary.algorithm or not is_quick:
        left_out.add("k-curves")
    offered = kinds.available(subject.model, subject.stored_rows is not None)
    wanted, pictures = [kind for kind in offered if kind not in left_out], {}
    for done, kind in enumerate(wanted):
        advance(done / len(wanted))
        subject.width = _FULL_WIDTH if kind in _WITHOUT_LEGEND else _WIDTH
        try:
            pictures[kind] = as_svg(kinds.draw(subject, kind))
        except InvalidError as error:
            if error.code != "plot_unavailable":
                raise
    return pictures


def _unusual(subject: Subject) -> list[dict[str, Any]]:
    top, scores, reasons = most_unusual(subject.rows, _UNUSUAL_ROWS)
    names = subject.row_names(top)
    return [
        {"name": name, "score": score, "text": reason["text"] if reason else ""}
        for name, score, reason in zip(names, scores.tolist(), reasons, strict=True)
    ]


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("core.charts"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "shown": wording.shown,
        "cut": wording.cut,
        "counted": counted,
        "grouped": "{:,}".format,
    }
    return environment.get_template("report.html")
