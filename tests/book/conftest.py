import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def needs():
    """Skip a test that lacks something, except in CI, where it fails."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def site(needs):
    folder = Path(__file__).parents[2] / "_build" / "html"
    needs(folder.exists(), "the built book was not checked: run `make book` first")
    return folder
