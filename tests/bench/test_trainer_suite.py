from pathlib import Path

import pytest

from cvloss_ref import cli
from cvloss_ref.bench import read_records, trainer

ROOT = Path(__file__).parents[2]
# Stands in for the paper's program. An epoch of 15 steps ends with a pause, as if to score.
PROGRAM = """
import time, torch
optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
for step in range(1, 100):
    print("chatter")
    optimiser.step()
    time.sleep(0.3 * (step % 15 == 0))
"""


def bench(out, *options):
    return cli.main(["bench", "--suite", "trainer", "--out", str(out), *map(str, options)])


@pytest.mark.slow
def test_programs_are_timed_by_step_and_by_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CASES", [trainer.Case("tqnet", "etth1", 3, 12, 32)])
    monkeypatch.setattr(trainer, "EPOCH", trainer.CASES[0]._replace(turn="epoch"))
    (tmp_path / "TQNet").mkdir()
    (tmp_path / "TQNet/run.py").write_text(PROGRAM)
    assert (
        bench(tmp_path, "--backbone", "tqnet", "--rounds", 2, "--against", ROOT, "--authors", tmp_path) == 0
    )
    (record,) = read_records(tmp_path / "trainer")
    times = {(row["turn"], row["method"]): row["ms"] for row in record["rows"]}
    assert list(times) == [
        ("step", "earlier"),
        ("step", "float32"),
        ("epoch", "authors"),
        ("epoch", "float32"),
    ]
    assert all(len(ms) == 2 and min(ms) > 0 for ms in times.values())
    assert min(times["epoch", "authors"]) >= 300
    assert read_records(tmp_path) == []  # the loss's records are kept apart


@pytest.mark.slow
def test_a_program_that_fails_is_quoted(tmp_path, capsys):
    (tmp_path / "cvloss_ref").mkdir()
    (tmp_path / "cvloss_ref/__init__.py").write_text("raise ImportError('a broken checkout')")
    assert bench(tmp_path, "--backbone", "tqnet", "--against", tmp_path) == 2
    assert "a broken checkout" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--suite", "shapes"], "runs alone"),
        (["--device", "cuda"], "on the CPU"),
        (["--rounds", 10], "from 1 to 9"),
        (["--against", ROOT / "book"], "no cvloss_ref/__init__.py"),
        (["--authors", ROOT], "no TQNet/run.py"),
    ],
)
def test_wrong_options_are_refused(tmp_path, capsys, options, message):
    assert bench(tmp_path, *options) == 2
    assert message in capsys.readouterr().err
