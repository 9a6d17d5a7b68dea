"""The baselines compute the loss, and the command writes what it measured."""

import pytest
import torch

from cvloss_ref import cli, cross_variable_loss
from cvloss_ref.bench import baselines, measure, read_records, suites


@pytest.fixture
def inputs():
    prediction, target = torch.randn(2, 4, 12, 40, generator=torch.Generator().manual_seed(0)).double()
    return prediction.clone().requires_grad_(), target


def test_plain_sort_is_the_same_loss(inputs):
    values = baselines.plain_sort(*inputs, 3), cross_variable_loss(*inputs, patches=3)
    torch.testing.assert_close(*values)
    torch.testing.assert_close(*(torch.autograd.grad(value, inputs[0]) for value in values))


@pytest.mark.parametrize("draws", [None, 1000])
def test_the_authors_method_estimates_it(inputs, draws):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        values = torch.stack([baselines.authors(*inputs, 3, draws) for _ in range(30)])
    assert values.std() > 0
    assert values.mean().item() == pytest.approx(cross_variable_loss(*inputs).item(), rel=0.005)


def test_peak_memory_counts_what_is_held_at_once():
    def method():
        for _ in range(3):
            torch.ones(1000) + torch.ones(1000)

    assert measure.peak_bytes(method, "cpu") == 3 * 4000


def test_the_command_writes_a_record(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(suites, "SHAPES", [suites.Size("tiny", 2, 6, 5, 3)] * 7)
    monkeypatch.setattr(suites, "UNTUNED", suites.SHAPES[:3])
    monkeypatch.setattr(suites, "ECL", suites.SHAPES[0])
    monkeypatch.setitem(measure._BURST, "cpu", 0)
    chosen = ["--suite", "shapes", "--suite", "variants", "--suite", "residuals", "--suite", "step"]
    assert cli.main(["bench", "--device", "cpu", "--rounds", "1", "--out", str(tmp_path), *chosen]) == 0
    (record,) = read_records(tmp_path)
    assert (record["device"], record["threads"]) == ("cpu", torch.get_num_threads())
    assert record["hardware"] and record["first_call_seconds"] > 0
    assert {row["suite"] for row in record["rows"]} == {"shapes", "variants", "residuals", "step"}
    assert {row["method"] for row in record["rows"] if row["suite"] == "shapes"} == {
        "ours", "mse", "plain sort", "sampled", "authors", "ours + mse", "plain sort + mse"
    }  # fmt: skip
    assert all(row["ms"] > 0 and row["memory"] >= 1 for row in record["rows"])
    assert "plain sort" in capsys.readouterr().out


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_device_time_is_given_only_for_a_call_that_never_waits():
    values = torch.ones(1000, device="cuda")
    values.sum().item()
    assert measure.device_ms(values.sum, 5.0) > 0
    assert measure.device_ms(lambda: values.sum().item(), 5.0) is None


def test_no_rounds_are_refused(tmp_path, capsys):
    assert cli.main(["bench", "--rounds", "0", "--out", str(tmp_path)]) == 2
    assert "at least 1" in capsys.readouterr().err
