"""The page on files shows what its code prints."""

import re
from pathlib import Path

from cvloss_ref.data.reading import HELP

PAGE = (Path(__file__).parents[2] / "book/use/files.md").read_text("utf-8")


def test_the_pages_code_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)), scope := {})
    assert f"```text\n{capsys.readouterr().out}```" in PAGE
    assert (scope["first_row"], str(scope["coming"][0])) == (952, "2024-02-11 16:00:00")


def test_the_page_has_every_option():
    assert [name for name in HELP if f"| `--{name.replace('_', '-')}` |" not in PAGE] == []
