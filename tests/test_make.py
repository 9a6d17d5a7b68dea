"""Which torch `make` installs, with stand-ins for pip and for the GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def make(folder, *arguments):
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    command = ["make", "torch", f"VENV={folder / 'venv'}", "CPU_INDEX=cpu-index", *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a build with CUDA")
@pytest.mark.parametrize(
    ("gpu", "found_by", "tries"),
    [(True, "+cpu", 0), (False, "+cpu", 1), (False, "cpu-index", 2), (False, "nowhere", 2)],
)
def test_the_cpu_build_is_sought_only_without_a_gpu_and_its_absence_is_no_error(
    tmp_path, gpu, found_by, tries
):
    log = tmp_path / "log"
    log.touch()
    script(tmp_path / "nvidia-smi", f"exit {int(not gpu)}")
    script(tmp_path / "venv/bin/pip", f'echo "$*" >> {log}; echo "$*" | grep -q -- {found_by}')
    done = make(tmp_path)
    assert done.returncode == 0 and log.read_text().count("\n") == tries
    assert ("with CUDA" in done.stdout) == (found_by == "nowhere")


@pytest.mark.parametrize("minor", [13, 16])
def test_a_python_without_wheels_is_refused_before_anything_is_installed(tmp_path, minor):
    script(
        tmp_path / "other", f'exec {sys.executable} -c "import sys; sys.version_info = (3, {minor}, 0); $2"'
    )
    done = make(tmp_path, "PYTHON=other")
    assert done.returncode and "Python 3.14 or 3.15" in done.stdout and not (tmp_path / "venv").exists()
