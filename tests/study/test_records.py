"""A record stands for a run only if it is that run, and goes on doing so in later releases."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
import torch

from cvloss_ref.backbones import BACKBONES, Settings
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study import (
    CELL,
    load_results,
    paired_gains,
    plan,
    read_records,
    read_spec,
    run_study,
    work_left,
)
from cvloss_ref.study.component import find_objective
from cvloss_ref.study.keys import key_of

BOOK = Path(__file__).parents[2] / "book"
run = partial(run_study, device="cpu", progress=False)


@pytest.fixture
def small(spec):
    return spec | {"seeds": [1, 2], "arms": {"mse": {}, "mse+mae": {}}}


def left(spec, out):
    return work_left(spec | {"name": "another"}, out, device="cpu").left.sum()


def first_key(spec):
    checked = read_spec(spec)
    return plan.Planner(checked, checked.cells[0], "toy", 4).plan(lambda run: None).runs[-1].key


def rewrite(path, change):
    records = [change(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


class Huber(torch.nn.HuberLoss):
    revision = "1"


def closure(power):
    def loss(prediction, target):
        return (prediction - target).abs().pow(power).mean()

    loss.revision = "1"
    return loss


def weighted(weight):
    loss = Huber()
    loss.register_buffer("weight", torch.tensor([1.0, weight]))
    return loss


def factory(power):
    class Power(torch.nn.Module):
        revision = "1"

        def forward(self, prediction, target):
            return (prediction - target).abs().pow(power).mean()

    return Power


def in_module(name):
    return type("Huber", (Huber,), {"__module__": f"losses{name}"})


@pytest.mark.parametrize("make", [lambda x: Huber(delta=x), closure, weighted, factory, in_module])
def test_what_a_loss_was_made_with_is_in_its_key(small, tmp_path, make):
    first, same, other = (small | {"arms": {"mine": {"objective": make(x)}}} for x in (2.0, 2.0, 3.0))
    run(first, tmp_path)
    assert (left(same, tmp_path), left(other, tmp_path)) == (0, 2) and first_key(first) != first_key(other)


@pytest.mark.parametrize("code", [OBJECTIVES["mse+mae"], BACKBONES["dlinear"]])
def test_a_changed_default_is_another_run(small, tmp_path, monkeypatch, code):
    run(small, tmp_path)
    before, (old,) = first_key(small), code.__init__.__defaults__
    monkeypatch.setattr(code.__init__, "__defaults__", (type(old)(1),))
    assert first_key(small) != before and left(small, tmp_path) >= 2
    spelled_out = {
        "arms": {"mse+mae": {"alpha": 0.5}},
        "settings": small["settings"] | {"moving_average": 25},
    }
    assert left(small | spelled_out, tmp_path) == 0


def test_an_arm_may_be_renamed(small, tmp_path):
    results = run(small, tmp_path)
    renamed = load_results(small | {"arms": {"mse": {}, "l1": {"objective": "mse+mae"}}}, tmp_path)
    assert renamed.objective.tolist() == ["mse"] * 2 + ["l1"] * 2 and renamed.test_mse.equals(
        results.test_mse
    )


def test_a_setting_added_later_leaves_keys_and_records_as_they_are(small, tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Later(Settings):
        weight_decay: float = 0.0

    class Wider(OBJECTIVES["mse+mae"]):
        def __init__(self, alpha=0.5, power=1):
            super().__init__(alpha)

    before, results, settings_for = first_key(small), run(small, tmp_path), plan.settings_for
    monkeypatch.setattr(plan, "settings_for", lambda *cell: Later(**vars(settings_for(*cell))))
    monkeypatch.setitem(OBJECTIVES, "mse+mae", Wider)
    assert find_objective("mse+mae").defaults == {"alpha": 0.5, "power": 1}
    assert first_key(small) == before and load_results(small, tmp_path).equals(results)
    assert len(load_results(BOOK / "studies/baselines.toml", BOOK / "results")) == 15
    assert left(small | {"settings": small["settings"] | {"weight_decay": 0.1}}, tmp_path) == 4
    assert left(small | {"arms": {"mse+mae": {"power": 2}}}, tmp_path) == 2


def test_records_of_format_1_open_whole_and_belong_to_their_specs(tmp_path):
    lines = [x for path in sorted(BOOK.glob("results/*.jsonl")) for x in path.read_text().splitlines()]
    released = [line for line in lines if line.startswith('{"format":1,')]
    (tmp_path / "old.jsonl").write_text("\n".join(released) + "\n")
    assert read_records(tmp_path) == list(map(json.loads, released)) and len(released) == 4953
    results = load_results(BOOK / "studies/replication.toml", tmp_path)
    assert len(results[results.complete].groupby(CELL)) == 61 and set(results.fold) == {0}
    assert len(results) >= 2453 and set(results.precision) == {"float32", "tf32"}


def test_a_users_record_of_format_1_still_belongs_to_its_spec(small, tmp_path):
    def to_format_1(record):
        old = {
            k: x
            for k, x in record.items()
            if k not in ("fold", "defaults", "scores", "blocks", "precision", "origins")
        }
        return old | {"format": 1, "key": key_of(old, False)}

    small |= {"arms": {"mine": {"objective": Huber, "delta": 2.0}}}
    run(small, tmp_path)
    rewrite(tmp_path / "study.jsonl", to_format_1)
    assert left(small, tmp_path) == 0


def test_two_losses_that_records_cannot_tell_apart_are_refused(small):
    with pytest.raises(ValueError, match="two losses are called 'losses1:Huber'"):
        read_spec(small | {"arms": {name: {"objective": in_module(1)} for name in "ab"}})


def test_a_record_of_format_1_that_a_fault_changed_is_not_reused(small, tmp_path):
    small |= {"arms": {"candidate": {"variables": "none", "whiten": [0, 1]}}, "seeds": [1]}
    run(small, tmp_path)
    rewrite(tmp_path / "study.jsonl", lambda record: record | {"format": 1})
    assert left(small, tmp_path) == 1


def test_a_study_whose_records_match_no_run_says_so(small, tmp_path):
    run(small, tmp_path)
    with pytest.warns(UserWarning, match="none of the records in .*study.jsonl matches"):
        assert load_results(small | {"lookback": 25}, tmp_path).empty


def test_a_cell_goes_on_as_its_records_were_made_or_says_why_it_cannot(small, tmp_path, capsys):
    run(small | {"arms": {"mse": {}}}, tmp_path)
    rewrite(tmp_path / "study.jsonl", lambda record: record | {"device": "A GPU", "precision": "tf32"})
    assert "made on a GPU in tf32" in work_left(small, tmp_path, device="cpu").note.item()
    with pytest.raises(ValueError, match="made on a GPU in tf32"):
        run(small, tmp_path)
    results = run(small | {"horizons": [12, 6]}, tmp_path)
    assert "Passed over: dlinear on toy at horizon 12" in capsys.readouterr().err
    assert results.groupby("horizon").complete.all().to_dict() == {6: True, 12: False}


def test_a_study_that_asks_for_bfloat16_goes_on_where_it_is_emulated(small, tmp_path, monkeypatch):
    monkeypatch.setattr("cvloss_ref.study.hardware.has_bfloat16", lambda: False)
    for seeds in ([1], [1, 2]):
        results = run(small | {"precision": "bfloat16", "seeds": seeds}, tmp_path)
    assert len(results) == 4 and set(results.precision) == {"bfloat16"}


def test_runs_are_paired_within_one_device_and_precision(small, tmp_path):
    results = run(small, tmp_path)
    for change in ({"device": "A GPU"}, {"precision": "bfloat16"}):
        mixed = results.copy()
        mixed.loc[0, list(change)] = list(change.values())
        assert paired_gains(mixed).seeds.item() == 1
    halved = run(small | {"precision": "bfloat16", "name": "halved"}, tmp_path)
    assert set(halved.precision) == {"bfloat16"} and len(read_records(tmp_path)) == 8
    assert load_results(small | {"precision": "float32"}, tmp_path).equals(results)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 7}, "key does not fit"),
        ({"options": {"alpha": 0.1}}, "key does not fit"),
        ({"fold": 1}, "key does not fit"),
        ({"val_mse": "0.1"}, "not numbers"),
        ({"test_mse": 0.1}, "do not fit"),
        ({"test_mse": ...}, "lacks fields .*test_mse"),
        ({"status": "diverged"}, "do not fit"),
        ({"blocks": {"mse": 1}}, "another form"),
        ({"format": 3}, "upgrade"),
    ],
)
def test_a_changed_record_is_refused(small, tmp_path, change, message):
    run(small | {"seeds": [1], "arms": {"mse": {}}}, tmp_path)
    rewrite(
        tmp_path / "study.jsonl", lambda record: {k: x for k, x in (record | change).items() if x is not ...}
    )
    with pytest.raises(ValueError, match=f"line 1 of .*{message}"):
        read_records(tmp_path)


@pytest.mark.parametrize(
    "text", ["oops", "oops\n", "[1]", '{"a": 1}\n{"a": 2', '{"key": "k", "format": 1}\n']
)
def test_another_kind_of_file_is_refused_untouched(small, tmp_path, text):
    (tmp_path / "study.jsonl").write_text(text)
    with pytest.raises(ValueError, match="line 1 of"):
        run(small, tmp_path)
    assert (tmp_path / "study.jsonl").read_text() == text
