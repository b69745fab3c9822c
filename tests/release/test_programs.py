"""A program that follows a released manual keeps working."""

import doctest
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.running import bandwood
from tests.service.servers import on_a_thread

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = Path(__file__).with_name("programs-0.1.0.txt").read_text("utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PROGRAMS, re.DOTALL)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    shutil.copy(EXAMPLES / "products.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_the_python_programs():
    runs = [{} for _ in blocks("python")]
    for program, names in zip(blocks("python"), runs, strict=True):
        exec(program, names)
    assert [names["shop"].events_learned for names in runs if "shop" in names] == [5, 0, 3000]


def test_the_session_prints_what_it_did():
    session = doctest.DocTestParser().get_doctest("".join(blocks("pycon")), {}, "session", None, 0)
    assert doctest.DocTestRunner().run(session) == (0, 41)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_commands():
    with on_a_thread("bandwood.db", "examples/products.csv", policy="adaptive") as client:
        for line in "".join(blocks("sh")).splitlines():
            if line.startswith("curl"):
                ours = line.replace("localhost:8000", str(client.base_url)) + " --fail --noproxy '*'"
                subprocess.run(ours, shell=True, check=True)
            else:
                assert (result := bandwood(*shlex.split(line, comments=True)[1:])).status == 0, result
        assert client.decision("visit-1")["rewards"] == {"K01": 1}
