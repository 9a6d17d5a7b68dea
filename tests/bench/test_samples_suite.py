"""The score's suite times the true variogram score, and writes what it measured."""

import pytest
import torch

from cvloss_ref.bench import measure, record, samples


def test_the_plain_variogram_score_is_that_of_scoringrules():
    values = torch.randn(5, 2, 3, 6, generator=torch.Generator().manual_seed(0))
    theirs = samples._of_scoringrules(values[1:], values[0]).item()  # a sum over ordered pairs
    assert samples.variogram(values[1:], values[0]).item() == pytest.approx(theirs / 30, rel=1e-5)


def test_memory_is_counted_against_the_samples(monkeypatch):
    for name, value in {"VARIABLES": 5, "WIDE": 9, "FEW": (2,), "MANY": 40}.items():
        monkeypatch.setattr(samples, name, value)
    monkeypatch.setitem(measure._BURST, "cpu", 0)
    monkeypatch.setattr(record, "first_call_seconds", lambda device: 1.0)
    rows = record.run_suites(["score"], "cpu", 1, print)["rows"]
    assert {row["samples"] for row in rows} == {2, 40}
    assert all(1 <= row["memory"] <= 6 for row in rows if row["method"].startswith("score,"))
