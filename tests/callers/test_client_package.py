import json
import subprocess
import sys
from pathlib import Path

import service
from tests.support import CUSTOMERS, ROOT

SCRIPT = """
import importlib.metadata, importlib.resources, importlib.util, json, sys
import covey_client

clusterer = covey_client.CoveyClusterer(4, url=sys.argv[1]).fit(sys.argv[2])
print(json.dumps({
    "labels": sorted(set(clusterer.labels_)),
    "found": [n for n in ("numpy", "polars", "core", "service") if importlib.util.find_spec(n)],
    "typed": (importlib.resources.files(covey_client) / "py.typed").is_file(),
    "version": importlib.metadata.version("covey-client"),
}))
"""


def test_the_wheel_works_alone(url, tmp_path):
    def uv(*arguments):
        subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], check=True)

    python = tmp_path / "venv" / "bin" / "python"
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT / "client")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    pins = ROOT / "requirements" / "base.txt"
    uv("pip", "install", "--python", python, "-c", pins, *tmp_path.glob("*.whl"))
    printed = subprocess.check_output([python, "-I", "-c", SCRIPT, url, CUSTOMERS], cwd=tmp_path)
    expected = {"labels": [0, 1, 2, 3], "found": [], "typed": True, "version": service.VERSION}
    assert json.loads(printed) == expected
