"""Installed outside the checkout, the README's examples work."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def wheel(folder):
    source = folder / "source"
    shutil.copytree(ROOT / "cvloss_ref", source / "cvloss_ref", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def install(package, folder):
    """The folder that holds the installed package, and an environment that imports it from there."""
    site = folder / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package(folder)], check=True)
    return site, os.environ | {"PYTHONPATH": str(site)}


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_readmes_loop_runs_from_an_installed_package(package, tmp_path):
    site, environment = install(package, tmp_path)
    (installed,) = distributions(path=[str(site)])
    required = {re.match(r"\w+", line)[0] for line in installed.requires if "extra" not in line}
    assert required == {"torch", "numpy", "numba"}
    data = [path for path in (ROOT / "cvloss_ref").rglob("*.*") if path.suffix in (".toml", ".xz", ".html")]
    assert data and all((site / path.relative_to(ROOT)).exists() for path in data)

    example, with_samples = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
    )
    assert len([line for line in example.splitlines() if line]) <= 10
    checks = f"import cvloss_ref\nassert cvloss_ref.__file__.startswith({str(site)!r})\n"
    checks += "assert loss < 0.05 and score > 0"
    subprocess.run(
        [sys.executable, "-c", example + with_samples + checks], cwd=tmp_path, env=environment, check=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_readmes_compare_runs_from_an_installed_package(package, tmp_path):
    site, environment = install(package, tmp_path)
    command = re.search(r"cvloss (compare [^`#\n]+)", (ROOT / "README.md").read_text("utf-8"))[1]
    arguments = re.sub(r"FILE|\S+\.csv", "mine.csv", command).split()
    noise = np.random.default_rng(0).normal(size=(1500, 3))
    rows = np.sin(np.arange(1500)[:, None] / 4 + np.arange(3)) + noise
    np.savetxt(tmp_path / "mine.csv", rows, "%.3f", ",", header="a,b,c", comments="")
    subprocess.run([site / "bin" / "cvloss", *arguments], cwd=tmp_path, env=environment, check=True)
    assert {".html", ".pt2", ".csv"} <= {path.suffix for path in (tmp_path / "cvloss-out").iterdir()}


def test_help_loads_nothing_heavy():
    code = "import sys, cvloss_ref.cli; cvloss_ref.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "cvloss_ref.commands.study" in loaded and not {"torch", "numpy", "pandas"} & set(loaded)
