"""`python -m benchmarks.chart` draws the performance page's table of whole calls."""

import re
from pathlib import Path

import vl_convert

DOCS = Path(__file__).parent.parent / "docs"

_section = (
    (DOCS / "performance.md").read_text().partition("## Whole calls")[2].partition("\n## ")[0]
)
_rows = [
    {"call": call.replace("`", "") + " (at least)" * bool(over), "times": float(ratio)}
    for call, over, ratio in re.findall(
        r"^\| (`/[^|]+) \|[^|]+\|[^|]+\| (over )?([\d.]+)x \| [\d,]+ /", _section, re.M
    )
]
_axis = {
    "values": [0.5, 1, 2, 5, 10, 20, 50, 100],
    "labelExpr": "datum.value + 'x'",
    "orient": "top",
}
_dots = {
    "mark": {"type": "circle", "size": 70, "opacity": 1},
    "encoding": {
        "y": {
            "field": "call",
            "sort": "-x",
            "title": None,
            "axis": {"labelLimit": 400, "grid": True},
        },
        "x": {
            "field": "times",
            "type": "quantitative",
            "scale": {"type": "log", "nice": False, "padding": 12},
            "axis": _axis,
            "title": "Times faster than FastAPI, pandas and scikit-learn",
        },
        "color": {"condition": {"test": "datum.times < 2", "value": "#D55E00"}, "value": "#0072B2"},
    },
}
_chart = {"data": {"values": _rows}, "width": 380, "height": {"step": 16}, **_dots}
(DOCS / "images" / "speed.png").write_bytes(vl_convert.vegalite_to_png(_chart, scale=1.5))
