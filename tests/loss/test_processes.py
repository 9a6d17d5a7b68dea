"""Threads, forks, other processes, and what importing costs."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from cvloss_ref import CvLoss
from cvloss_ref.loss.ranks import cpu, portable


def python(code, *arguments, **environment):
    command = [sys.executable, "-W", "error:CvLoss", "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def loss_of(seed):
    prediction, target = torch.randn(2, 8, 24, 100, generator=torch.Generator().manual_seed(seed))
    return CvLoss()(prediction, target).item()


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_any_thread_count_gives_the_same_bits(threads):
    nodes = torch.randn(7, 3, 5, 200, generator=torch.Generator().manual_seed(0))
    expected, values = portable.signed_ranks(nodes, "async"), set()
    for count in (1, 2, 3, 8):
        threads(count)
        assert torch.equal(cpu.signed_ranks(nodes, "async"), expected)
        values.add(CvLoss()(nodes[:, 0], nodes[:, 1], nodes[:, 2] > 0).item())
    assert len(values) == 1


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads through /proc")
def test_imports_are_lazy_and_the_only_threads_are_torchs():
    code = """
import os, sys
import cvloss_ref.cli
cvloss_ref.cli.build_parser()
assert "torch" not in sys.modules
from cvloss_ref import CvLoss
from cvloss_ref.loss.ranks import signed_ranks
assert not {"numba", "triton", "scipy", "pandas", "sympy", "torch._dynamo"} & set(sys.modules)
import torch
torch.set_num_threads(1)
nodes = torch.randn(8, 3, 8, 300)
CvLoss()(nodes[0], nodes[1], torch.ones_like(nodes[0]))
assert "torch._dynamo" not in sys.modules
for count in (1, 3):
    torch.set_num_threads(count)
    before = len(os.listdir("/proc/self/task"))
    signed_ranks(nodes, "full")
    print(len(os.listdir("/proc/self/task")) - before)
"""
    assert python(code) == ["0", "2"]


def test_calls_from_many_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loss_of, range(16))) == pytest.approx([loss_of(seed) for seed in range(16)])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_inside_and_beside_forked_loader_workers(threads):
    threads(2)
    expected = [loss_of(seed) for seed in range(4)]
    loader = DataLoader(
        range(4),
        batch_size=None,
        collate_fn=loss_of,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    for seed, in_worker in enumerate(loader):
        assert loss_of(seed) == expected[seed] == pytest.approx(in_worker)


def test_two_gloo_processes_give_the_single_process_gradient(tmp_path):
    code = """
import copy, datetime, sys, torch
from cvloss_ref import CvLoss
rank = int(sys.argv[1])
torch.distributed.init_process_group(
    "gloo", init_method=sys.argv[2], rank=rank, world_size=2, timeout=datetime.timedelta(seconds=120)
)
torch.manual_seed(0)
alone = torch.nn.Linear(5, 5).double()
shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
history, target = torch.randn(2, 6, 10, 5).double()
mask, mine = torch.rand(6, 10, 5) < torch.linspace(0, 1, 6)[:, None, None], slice(3 * rank, 3 * rank + 3)
CvLoss()(alone(history), target, mask).backward()
CvLoss()(shared(history[mine]), target[mine], mask[mine]).backward()
print((shared.module.weight.grad - alone.weight.grad).norm().item() / alone.weight.grad.norm().item())
torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""
    store, loopback = (tmp_path / "store").as_uri(), "lo0" if sys.platform == "darwin" else "lo"
    with ThreadPoolExecutor(2) as pool:
        outputs = list(
            pool.map(lambda rank: python(code, rank, store, GLOO_SOCKET_IFNAME=loopback), range(2))
        )
    assert all(float(output[-1]) < 1e-12 for output in outputs)


_COMPILE = """
import torch
from cvloss_ref import cross_variable_loss
from cvloss_ref.loss.ranks import cpu
error = torch.tensor([[[1.0, 4.0]]])
print(cross_variable_loss(error, 0 * error).item(), cpu._kernel("f4", "i4").cache_hits)
"""


@pytest.mark.slow
def test_a_later_process_loads_the_cached_kernel(tmp_path):
    assert [python(_COMPILE, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]


@pytest.mark.slow
def test_kernels_cached_by_different_processes_work_together(tmp_path):
    code = """
import sys, torch
from cvloss_ref import cross_variable_loss
error = torch.tensor([[[1.0, 4.0, 10.0]]])
for norm in sys.argv[1:]:
    print(round(cross_variable_loss(error, 0 * error, norm=norm).item(), 3))
"""
    outputs = [
        python(code, *norms, NUMBA_CACHE_DIR=str(tmp_path)) for norms in (["l1"], ["l2"], ["l1", "l2"])
    ]
    assert outputs == [["6.0"], ["42.0"], ["6.0", "42.0"]]


@pytest.mark.slow
def test_the_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()  # no folder can be made under a file, whoever asks
    only = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert python(_COMPILE, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only) == ["3.0", "0"]
