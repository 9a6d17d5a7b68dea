"""The loss inside torch's transforms, compilers and precisions."""

import copy
import pickle
from itertools import product

import pytest
import torch
from torch.func import functional_call, grad, jacfwd, jacrev, stack_module_state, vmap

from cvloss_ref import CvLoss, Edges, SampledEdges, TopKEdges, cross_variable_loss
from cvloss_ref.bench.measure import peak_bytes
from cvloss_ref.loss import ranks

OPTIONS = {
    "full": {},
    "sync": {"graph": "sync"},
    "async": {"graph": "async"},
    "squared": {"norm": "l2"},
    "edges": {"graph": Edges([[0, 1], [1, 3]], [1.0, 0.3])},
    "squared edges": {"graph": Edges([[0, 1], [1, 3]]), "norm": "l2"},
    "sampled": {"graph": SampledEdges(9)},
    "top-k": {"graph": TopKEdges(9)},
}
masked_or_not = pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])


@pytest.fixture(params=OPTIONS)
def make(request, device):
    """Make the criterion afresh, so that a sampler starts from the same state."""
    return lambda: CvLoss(0.3, **copy.deepcopy(OPTIONS[request.param])).to(device)


def both_ways(criterion, prediction, *rest):
    value = criterion(prediction, *rest)
    return value.detach(), torch.autograd.grad(value.sum(), prediction)[0]


@masked_or_not
def test_vmap_gives_each_member_its_own_loss(make, batch, masked):
    prediction, target = batch(3, 4, 10, 5)
    rest = [target, (target > -1).float()] if masked else [target]
    alone = [both_ways(make(), *(x[i] for x in (prediction, *rest))) for i in range(3)]
    values, gradient = both_ways(vmap(make(), in_dims=1), *(x.movedim(0, 1) for x in (prediction, *rest)))
    torch.testing.assert_close(values, torch.stack([value for value, _ in alone]))
    torch.testing.assert_close(gradient.movedim(1, 0), torch.stack([slope for _, slope in alone]))


@masked_or_not
def test_func_grad_alone_and_under_vmap(make, batch, masked):
    prediction, target = batch(3, 4, 10, 5)
    rest = [target[0], target[0] > -1] if masked else [target[0]]
    expected = torch.stack([both_ways(make(), member, *rest)[1] for member in prediction])

    def slope(member):
        criterion = make()
        loss = grad(lambda member, state: functional_call(criterion, state, (member, *rest)))
        return loss(member, dict(criterion.named_buffers()))

    torch.testing.assert_close(slope(prediction[0]), expected[0])
    torch.testing.assert_close(vmap(slope)(prediction), expected)


def test_vmap_ranks_all_members_in_one_call(batch, monkeypatch):
    calls, on_device = [], ranks.on_device
    monkeypatch.setattr(ranks, "on_device", lambda *call: calls.append(call) or on_device(*call))
    vmap(cross_variable_loss)(*batch(6, 2, 9, 3))
    assert len(calls) == 1


def test_stacked_samplers_keep_their_own_streams(batch, device):
    members = [CvLoss(graph=SampledEdges(5, seed=seed)).to(device) for seed in range(3)]
    _, buffers = stack_module_state(members)
    inputs = batch(2, 9, 8)
    for _ in range(2):
        stacked = vmap(lambda state: functional_call(members[0], state, inputs))(buffers)
        torch.testing.assert_close(stacked, torch.stack([member(*inputs) for member in members]))


def check_compiled(make, batch, masked, backend):
    torch.compiler.reset()
    eager, compiled = make(), torch.compile(make(), fullgraph=True, backend=backend)
    for size, stance in ((4, "default"), (3, "default"), (7, "fail_on_recompile")):
        prediction, target = batch(size, 10, 5, dtype=torch.float32)
        inputs = (prediction, target, (target > -1).float()) if masked else (prediction, target)
        with torch.compiler.set_stance(stance):
            torch.testing.assert_close(both_ways(compiled, *inputs), both_ways(eager, *inputs))


def test_compiles_to_one_graph_for_changing_batch_sizes(make, batch):
    check_compiled(make, batch, True, "aot_eager")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "masked"), [("full", False), ("full", True), ("sampled", False)])
def test_compiles_with_inductor(batch, device, name, masked):
    options = copy.deepcopy(OPTIONS[name])
    check_compiled(
        lambda: CvLoss(patch_len=5, **copy.deepcopy(options)).to(device), batch, masked, "inductor"
    )


def test_operators_pass_opcheck(batch, device):
    nodes = batch(2, 3, 4, 5)[1]
    pairs = torch.tensor([[[0, 1], [2, 1]]], device=device)
    operators = torch.ops.cvloss_ref
    for operator, arguments in [
        (operators.signed_ranks, (nodes.transpose(0, 2), "async")),
        (operators.as_booleans, ((nodes > 0).float().mT,)),
        (operators.edge_sums, (nodes[0, :1], nodes[1, :1] > 0, pairs, nodes[0, 0, :1, :2].abs(), True)),
    ]:
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


@masked_or_not
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_is_computed_in_float32(make, batch, device, dtype, masked):
    prediction, target = batch(2, 96, 400, dtype=torch.float32)  # both the squares and the count pass 65504
    prediction, target = (300 * prediction).to(dtype), target.to(dtype)
    mask = target > -1 if masked else None
    with torch.autocast(device, dtype):
        value, gradient = both_ways(make(), prediction, target, mask)
    expected = both_ways(make(), prediction.float(), target.float(), mask)
    assert value.dtype == torch.float32 and value.isfinite()
    torch.testing.assert_close(value, expected[0])
    torch.testing.assert_close(gradient, expected[1].to(dtype), atol=1e-3, rtol=2e-2)


def test_every_call_gives_the_same_bits(make, batch):
    inputs = batch(8, 30, 200, dtype=torch.float32)
    first = both_ways(make(), *inputs)
    for _ in range(3):
        torch.testing.assert_close(both_ways(make(), *inputs), first, rtol=0, atol=0)


def test_pickle_and_deepcopy(make, batch):
    criterion, inputs = make(), batch(2, 9, 5)
    criterion(*inputs)
    twins = [pickle.loads(pickle.dumps(criterion)), copy.deepcopy(criterion)]
    expected = criterion(*inputs)
    assert [twin(*inputs) for twin in twins] == [expected, expected]


def test_layout_does_not_matter_and_inputs_are_left_alone(make, batch):
    prediction, target = batch(5, 18, 4)
    prediction, target = prediction.permute(2, 1, 0)[:, ::2], target.permute(2, 1, 0)[:, ::2]
    copies = prediction.contiguous(), target.contiguous()
    torch.testing.assert_close(both_ways(make(), prediction, target), both_ways(make(), *copies))
    torch.testing.assert_close((prediction, target), copies, rtol=0, atol=0)


def test_inference_mode_then_training(make, batch):
    criterion, inputs = make(), batch(2, 10, 5)
    with torch.inference_mode():
        assert criterion(*inputs) == make()(*inputs)
    assert both_ways(criterion, *inputs)[1].any()


@masked_or_not
@pytest.mark.parametrize("horizon", [96, 95])
@pytest.mark.parametrize("name", ["full", "sync", "async", "squared"])
def test_memory_stays_within_four_inputs(batch, each_path, device, monkeypatch, name, horizon, masked):
    monkeypatch.setattr(
        torch, "get_num_threads", lambda: 1
    )  # each of the kernel's threads has working memory
    prediction, target = batch(16, horizon, 200, dtype=torch.float32)
    criterion, mask = CvLoss(**OPTIONS[name]), target > -1 if masked else None
    peaks = [peak_bytes(lambda: both_ways(criterion, prediction, target, mask), device) for _ in each_path()]
    assert max(peaks) <= 4 * target.nbytes


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@masked_or_not
@pytest.mark.parametrize("shape", [(10, 7), (9, 200)], ids=str)
@pytest.mark.parametrize("name", OPTIONS)
def test_a_cuda_graph_replays_a_stacked_step(name, shape, masked):
    captured, eager = (vmap(CvLoss(**copy.deepcopy(OPTIONS[name])).cuda()) for _ in range(2))
    prediction, target = torch.randn(2, 3, 4, *shape, device="cuda")
    rest = [target, target > -1] if masked else [target]

    def step(criterion):
        return both_ways(criterion, prediction.detach().requires_grad_(), *rest)

    step(captured), step(eager)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step(captured)
    for _ in range(2):
        prediction.normal_()
        graph.replay()
        torch.testing.assert_close(result, step(eager))


@pytest.mark.parametrize("name", ["full", "edges", "sampled"])
def test_an_exported_module_gives_the_same_loss(batch, device, name):
    eager = CvLoss(scale=[1, 2, 3, 4, 5], **copy.deepcopy(OPTIONS[name])).to(device)
    prediction, target = batch(2, 10, 5, dtype=torch.float32)
    inputs = prediction.detach(), target, target > -1, target.exp()
    exported = torch.export.export(copy.deepcopy(eager), inputs).module()
    for _ in range(2):
        torch.testing.assert_close(exported(*inputs), eager(*inputs))


@pytest.mark.parametrize("kind", ["whole", "masked", "weighted"])
@pytest.mark.parametrize("name", ["full", "squared", "edges", "squared edges"])
def test_hessians_agree_in_every_mode(batch, name, kind):
    prediction, target = batch(2, 5, 4)
    rest = {"whole": [], "masked": [target > -1], "weighted": [None, target.clamp(min=-1) + 1]}[kind]

    def loss(prediction):
        return CvLoss(0.3, **OPTIONS[name])(prediction, target, *rest)

    expected = torch.autograd.functional.hessian(loss, prediction)
    assert expected.any()
    for outer, inner in product((jacfwd, jacrev), repeat=2):
        torch.testing.assert_close(outer(inner(loss))(prediction), expected)
