import re
import runpy
import shutil

import numpy as np
import polars as pl
from PIL import Image

from tests.support import ROOT

RECIPES = ROOT / "examples" / "recipes"
BLOCKS = re.findall(
    r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", (ROOT / "docs/recipes.md").read_text(), re.S
)


def test_each_recipe_prints_what_its_page_shows(api, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(RECIPES.parent)
    monkeypatch.chdir(tmp_path)
    assert sum(bool(shown) for _, shown in BLOCKS) == 6
    names = {}
    for code, shown in BLOCKS:
        exec(code.replace("http://localhost:8000", str(api.base_url)), names)
        assert capsys.readouterr().out == shown
    names["covey"].close()
    assert pl.read_csv("segments.csv").height == 60
    assert "Champions" in (tmp_path / "segments.html").read_text()
    with Image.open("stores.png") as stores:
        assert stores.width > 1000
    planted = runpy.run_path(RECIPES / "make_data.py")["ODD_PAYMENTS"]
    assert set(names["odd"].ids) == {f"P{number:03}" for number in planted}
    usual = np.asarray(names["picture"].quantize(8).convert("RGB")).reshape(-1, 3)
    ours, median_cut = (
        np.square(p - 1.0 * names["pixels"]).mean() for p in (names["painted"], usual)
    )
    assert ours < median_cut


def test_the_tables_are_what_their_script_writes(tmp_path):
    runpy.run_path(shutil.copy(RECIPES / "make_data.py", tmp_path), run_name="__main__")
    written = {file.name: file.read_bytes() for file in tmp_path.glob("*.csv")}
    assert written == {file.name: file.read_bytes() for file in RECIPES.glob("*.csv")}
