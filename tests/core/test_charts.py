import io
import os
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import cosine_distances

from core.charts import curves, kinds
from core.charts.points import geojson
from core.charts.render import as_png, as_svg
from core.charts.report import write_report
from core.charts.style import Subject
from core.segments.colours import NOISE_COLOUR, PALETTE
from tests.core.test_segments import POINTS, TRUTH, rows_of
from tests.core.test_sparse import WORDS, texts

MARKUP = "<script>alert(1)</script>"
# Machado, Oliveira and Fernandes (2009), at full severity, in linear RGB.
VISIONS = {
    "full": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4338, 0.3762, 0.19], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])


def subject(data, width=640, **options):
    rows = rows_of(data, **options)
    return Subject(rows.model, rows, width=width)


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_stay_apart_for_colour_blind_readers(vision):
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in [*PALETTE, NOISE_COLOUR]]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.cbrt(TO_XYZ @ np.clip(VISIONS[vision] @ linear.T, 0, 1))
    assert pdist(np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])).min() > 12


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_markup_and_expressions_stay_text_in_a_report_that_links_to_nothing():
    data = {
        "customer_id": [f"<img src=x{at}>" for at in range(len(TRUTH))],
        MARKUP: POINTS[:, 0].tolist(),
        "a.b[0]'\"\\\x01": POINTS[:, 1].tolist(),
        "{{7*7}}": [["__proto__", "=1+1", "</svg><b>"][at] for at in TRUTH],
    }
    rows = rows_of(data, k=3)
    model = rows.model.renamed({0: '"><iframe onload=x>'})
    page = Page(write_report(model, rows, "m_1", "2024-01-01", True))
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "iframe", "link"}
    assert not page.attributes & {"src", "href", "xlink:href", "onload"}
    for text in (MARKUP, "{{7*7}}", "__proto__", "</svg><b>", '"><iframe onload=x>', "<img src=x"):
        assert text in page.text
    assert as_png(kinds.draw(Subject(model, rows), "distribution")).startswith(b"\x89PNG")


def test_a_report_names_no_row_unless_asked():
    data = {"customer_id": [f"private{at}" for at in range(30)], "x": POINTS[:30, 0].tolist()}
    rows = rows_of(data, k=2, algorithm="agglomerative")
    assert "private" not in write_report(rows.model, rows, "m_1", "2024-01-01", False)
    assert "private7<" in as_svg(kinds.draw(Subject(rows.model, rows), "dendrogram"))


def test_chinese_renders_with_no_system_font_and_under_a_memory_limit(tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    script = """
import psutil, resource
from core.charts.render import as_png
from core.charts.style import chart
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**27, -1))
spec = lambda title: chart(title, "", data={"values": []}, mark="point", description="")
assert as_png(spec("\u4eba\u5747")) != as_png(spec("\u57ce\u9547")), "both are empty boxes"
"""
    environment = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_scatter_plot_of_many_rows_keeps_a_tiny_cluster_on_top():
    points = np.random.default_rng(0).normal(size=(30_000, 2))
    points[:4] += 500
    dots = kinds.draw(subject(points, k=2, preprocessing="none"), "scatter")["layer"][0]
    clusters = [dot["cluster"] for dot in dots["data"]["values"]]
    assert len(clusters) <= 5000
    assert clusters[-5:] == [0, 1, 1, 1, 1]


def test_a_map_keeps_a_cluster_whole_across_the_date_line():
    data = {
        "lat": [-17.0, -17.2, -16.9, -21.1, -21.2],
        "lon": [179.8, -179.9, 179.9, -175.2, -175.1],
    }
    places = subject(data, k=2)
    dots = kinds.draw(places, "map")["layer"][0]["data"]["values"]
    assert np.ptp([dot["x"] for dot in dots]) == pytest.approx(5.1)
    centre, _, *rows = geojson(places)["features"]
    assert centre["geometry"]["coordinates"] == pytest.approx([179.93, -17.03], abs=0.01)
    assert [row["geometry"]["coordinates"][0] for row in rows] == data["lon"]


def test_the_elbow_passes_through_the_model_and_the_k_distance_marks_eps():
    means = subject(POINTS, k=3)
    curve = {
        at["k"]: at["score"] for at in kinds.draw(means, "elbow")["layer"][1]["data"]["values"]
    }
    assert curve[3] == pytest.approx(means.model.summary.metrics["inertia"])
    dense = subject(POINTS, algorithm="dbscan", params={"eps": 2.5}, preprocessing="none")
    line, eps, _ = (part["data"]["values"] for part in kinds.draw(dense, "k-distance")["layer"])
    fifth = np.sort(np.linalg.norm(POINTS[:, None] - POINTS, axis=2))[:, 4]
    assert [at["distance"] for at in line] == pytest.approx(np.sort(fifth))
    assert eps == [{"distance": 2.5}]


def test_the_elbow_of_many_texts_comes_from_a_sample_and_stands_for_all(monkeypatch):
    monkeypatch.setattr(curves, "_CURVE_ROWS", 500)
    random = np.random.default_rng(0)
    data = {
        "note": texts(3000),
        "spend": random.normal(50, 9, 3000).tolist(),
        "seen": [f"0{1 + row % 9}/0{1 + row % 7}/2024" for row in range(2999)] + ["25/01/2024"],
    }
    many = subject(data, k=3, column_types={"note": "text"}, features=["note", "spend", "seen"])
    curve = {at["k"]: at["score"] for at in kinds.draw(many, "elbow")["layer"][1]["data"]["values"]}
    assert curve[3] == pytest.approx(many.model.summary.metrics["inertia"], rel=0.1)


def test_the_k_distance_of_texts_is_in_the_units_of_eps():
    options = {"column_types": {"text": "text"}, "preprocessing": WORDS, "params": {"eps": 0.4}}
    dense = subject({"text": texts(300)}, algorithm="dbscan", **options)
    line = kinds.draw(dense, "k-distance")["layer"][0]["data"]["values"]
    curve = np.array([at["distance"] for at in line])
    fifth = np.sort(cosine_distances(dense.model.assigner.sparse.matrix))[:, 4]
    assert curve == pytest.approx(np.sort(fifth), abs=1e-6)
    assert 0 < (curve <= 0.4).sum() == (dense.rows.assignment.roles == 2).sum() < 300


def test_a_narrow_chart_stays_narrow_whatever_its_names():
    narrow = subject({f"a rather long header {c}": POINTS[:, c].tolist() for c in (0, 1)}, 300, k=3)
    for kind in ("scatter", "sizes", "silhouette", "dendrogram"):
        assert float(ElementTree.fromstring(as_svg(kinds.draw(narrow, kind))).get("width")) < 420
    assert Image.open(io.BytesIO(as_png(kinds.draw(narrow, "sizes")))).width > 600


def test_a_row_with_no_id_has_its_number_in_the_whole_table():
    data = {"customer_id": [None, *"abcdefghi"], "x": [*range(9), 500.5]}
    for options, names in (({"id_column": "customer_id"}, {"Row 1001", "i"}), ({}, {"Row 1010"})):
        sample = subject(data if options else {"x": data["x"]}, k=2, **options)
        sample.rows.table.places = np.arange(1000, 1010)
        assert names <= {
            dot["row"] for dot in kinds.draw(sample, "scatter")["layer"][0]["data"]["values"]
        }
        report = write_report(sample.model, sample.rows, "m_1", "2024-01-01", True)
        assert all(f'"whole">{name}<' in report for name in names)


def test_the_times_of_one_day_are_told_apart_in_any_time_zone():
    times = [f"2024-03-05 {hour}:{minute}" for hour in (10, 20) for minute in (10, 20, 30)]
    day = subject({"seen": times}, k=2, features=["seen"])
    shown = {cell["value"] for cell in kinds.draw(day, "profile")["data"]["values"]}
    assert shown == {"10:20:00", "20:20:00", "15:20:00"}
    boxes = kinds.draw(day, "distribution")["concat"][0]["data"]["values"]
    assert {box["median"] for box in boxes} == {"2024-03-05T10:20:00Z", "2024-03-05T20:20:00Z"}
