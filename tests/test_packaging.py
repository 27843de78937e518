import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support import CUSTOMERS, ROOT, program, running_server


def test_the_wheel_serves_from_outside_the_checkout_with_nowhere_to_cache(tmp_path):
    uv, site = Path(sys.executable).with_name("uv"), tmp_path / "site"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    install = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", site, wheel], check=True)
    (tmp_path / "core.py").write_text("raise SystemExit('code in the current folder was run')")
    # No folder can be made beneath a file, even by root. -S hides the checkout's own install.
    variables = {
        "PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")]),
        "NUMBA_CACHE_DIR": str(wheel / "cache"),
    }
    command = [sys.executable, "-S", "-B", site / "bin" / "covey"]
    with running_server(
        tmp_path / "data", program=command, cwd=tmp_path, env=os.environ | variables
    ) as server:
        assert server.client.post("/fit", content=CUSTOMERS.read_bytes()).json()["k"] == 4
        assert server.client.get("/static/example.csv").content == CUSTOMERS.read_bytes()
    assert not list(site.rglob("*.nbc"))


def test_compose_publishes_on_loopback_and_keeps_the_data():
    config = subprocess.check_output(
        [program("docker-compose"), "config", "--format", "json"], cwd=ROOT
    )
    service = json.loads(config)["services"]["covey"]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
    assert [volume["target"] for volume in service["volumes"]] == ["/data"]


def test_the_scale_profile_publishes_only_the_api():
    command = [program("docker-compose"), "--profile", "scale", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    published = {name: own["ports"] for name, own in services.items() if "ports" in own}
    assert published.keys() == {"covey", "replica"} < services.keys()
    assert {port["host_ip"] for ports in published.values() for port in ports} == {"127.0.0.1"}
