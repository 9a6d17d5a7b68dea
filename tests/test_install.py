"""Installed outside the checkout, the README's example works."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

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


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_readmes_loop_runs_from_an_installed_package(package, tmp_path):
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package(tmp_path)], check=True)
    (installed,) = distributions(path=[str(site)])
    required = {re.match(r"\w+", line)[0] for line in installed.requires if "extra" not in line}
    assert required == {"torch", "numpy", "numba"}
    data = [path for path in (ROOT / "cvloss_ref").rglob("*.*") if path.suffix in (".csv", ".xz", ".html")]
    assert data and all((site / path.relative_to(ROOT)).exists() for path in data)

    example, with_samples = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
    )
    assert len([line for line in example.splitlines() if line]) <= 10
    checks = f"import cvloss_ref\nassert cvloss_ref.__file__.startswith({str(site)!r})\nassert loss < 0.05 and score > 0"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-c", example + with_samples + checks], cwd=tmp_path, env=environment, check=True
    )


def test_help_loads_nothing_heavy():
    code = "import sys, cvloss_ref.cli; cvloss_ref.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "cvloss_ref.commands.study" in loaded and not {"torch", "numpy", "pandas"} & set(loaded)
