"""The manual's examples run, and it names every route and metric."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.service.servers import on_a_thread

ROOT = Path(__file__).parents[2]
SERVICE, OPERATIONS = ((ROOT / "docs" / name).read_text("utf-8") for name in ("service.md", "operations.md"))
DASHBOARD = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/dashboard.md"))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_examples_succeed(tmp_path):
    commands = re.findall(r"^curl .*", SERVICE, re.MULTILINE)
    assert commands
    with on_a_thread(tmp_path / "log.db", ROOT / "examples" / "products.csv") as client:
        for command in commands:
            ours = command.replace("localhost:8000", str(client.base_url)) + " --fail --noproxy '*'"
            subprocess.run(ours, shell=True, cwd=ROOT, check=True)
        assert client.decision("visit-1")["rewards"] == {"K01": 1}


def test_every_route_and_metric_is_named(client):
    assert [path for _, path in client.routes() if path.partition("{")[0] not in SERVICE + DASHBOARD] == []
    metrics = re.findall(r"^# TYPE bandwood_(\w+)(?<!_created) ", client.get("/metrics").text, re.MULTILINE)
    assert metrics and [name for name in metrics if f"`{name}`" not in OPERATIONS] == []
