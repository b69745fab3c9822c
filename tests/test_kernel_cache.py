"""Each test runs a copy of the package's compiling code, with two small kernels, in processes of its own."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bandwood

KERNEL = """from bandwood.compiled import kernel
from bandwood.helper import STEP
@kernel
def step(): return STEP
print(step(), "loaded" if step.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (package := tmp_path / "bandwood").mkdir()
    for name in "compiled.py", "kernel_cache.py":
        shutil.copy(Path(bandwood.__file__).with_name(name), package)
    for name, source in {"__init__": "", "helper": "STEP = 1", "example": KERNEL}.items():
        (package / f"{name}.py").write_text(source)

    def run(before="", largest_file=resource.RLIM_INFINITY):
        limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({largest_file},) * 2)"
        command = [sys.executable, "-B", "-c", f"{limit}\n{before}\nimport bandwood.example"]
        settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, env=os.environ | settings, text=True).strip()

    return run


def test_a_change_to_an_imported_file_is_compiled_anew(run, tmp_path):
    assert [run(), run()] == ["1 compiled", "1 loaded"]
    (tmp_path / "bandwood" / "helper.py").write_text("STEP = 2")
    assert run() == "2 compiled"


def test_a_full_disk_and_damaged_files_only_cost_time(run, tmp_path):
    assert [run(largest_file=100), run()] == ["1 compiled"] * 2
    for pattern, length in ("*.nbi", 0), ("*.nbc", 1):
        os.truncate(next(tmp_path.rglob(pattern)), length)
        assert run() == "1 compiled"
    assert run() == "1 loaded"


def test_a_warm_cache_that_cannot_be_written_is_still_used(run):
    # Permissions do not bind root, so writing is refused by a hook.
    read_only = """import os, sys
def refuse(event, arguments):
    if event == "open" and "cache/bandwood" in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError
sys.addaudithook(refuse)"""
    assert [run(), run(read_only)] == ["1 compiled", "1 loaded"]
