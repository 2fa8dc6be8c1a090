"""Groups under autograd, torch.compile and CUDA graphs, and the example of an expert layer."""

from collections.abc import Callable
from typing import Any

import pytest
import stiletto as st
import stiletto.torch as stt
import torch
from torch import Tensor
from torch._dynamo.testing import CompileCounterWithBackend
from torch_support import DEVICES, assert_near, compiled, example, randn, seeded  # noqa: F401

M, N, K, GROUPS = 40, 16, 32, 4
ENDS = [9, 9, 30, 37]


def owners(ends: list[int]) -> list[int]:
    return [sum(end <= row for end in ends) for row in range(M)]


def each_row(rows: Tensor, b: Tensor, groups: list[int]) -> Tensor:
    """Zeros for a row of no group."""
    return torch.stack(
        [row @ b[each] if 0 <= each < GROUPS else row.new_zeros(N) for row, each in zip(rows, groups, strict=True)]
    )


def assert_same_gradients(ours: Callable[..., Tensor], theirs: Callable[..., Tensor], *leaves: Tensor) -> None:
    """`theirs` runs in float64, and gives zeros where `ours` writes nothing."""
    wide = [each.detach().double().requires_grad_() for each in leaves]
    found, expected = ours(*[each.requires_grad_() for each in leaves]), theirs(*wide)
    assert_near(torch.where(expected != 0, found, 0), expected, 1e-2)
    dy = randn(*found.shape, device=str(found.device))
    gradients = torch.autograd.grad(found, leaves, dy), torch.autograd.grad(expected, wide, dy.double())
    for leaf, gradient, wanted in zip(leaves, *gradients, strict=True):
        assert gradient.dtype == leaf.dtype and not gradient[wanted == 0].any()
        assert_near(gradient, wanted, 1e-2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["offsets", "padded offsets", "labels"])
def test_groups_of_rows_have_gradients(kind: str, device: str) -> None:
    labels = [2] * 8 + [-1] * 8 + [0] * 8 + [2] * 8 + [9] * 8
    name, table, multiple, groups = {
        "offsets": ("offsets", ENDS, 1, owners(ENDS)),
        "padded offsets": ("offsets", [5, 2, 17, 30], 8, owners([8, 8, 24, 32])),
        "labels": ("labels", labels, 8, labels),
    }[kind]
    options = {name: torch.tensor(table, dtype=torch.int32, device=device), "group_multiple": multiple}
    has_group = torch.tensor([[0 <= each < GROUPS] for each in groups], device=device)
    x = torch.where(has_group, randn(M, K, device=device), torch.nan)  # Such rows must reach no gradient.
    assert_same_gradients(
        lambda x, w, c: st.grouped_matmul(x, w.mT, **options, c=c, alpha=2, beta=3),
        lambda x, w, c: 2 * each_row(x, w.mT, groups) + 3 * c * has_group,
        *(x, randn(GROUPS, N, K, device=device), randn(M, N, device=device)),
    )


@pytest.mark.parametrize("device", DEVICES)
def test_gathered_and_scattered_rows_have_gradients(device: str) -> None:
    gather, scatter = torch.randint(-1, 8, (M,)).to(device), (torch.randperm(50)[:M] - 2).to(device)

    def ours(x: Tensor, b: Tensor) -> Any:
        return st.grouped_matmul(
            x, b, torch.tensor(ENDS, device=device), gather=gather, scatter=scatter, scatter_rows=45
        )

    def theirs(x: Tensor, b: Tensor) -> Tensor:
        rows = each_row(x[gather % 7] * (gather % 7 == gather)[:, None], b, owners(ENDS))
        lands = scatter % 45 == scatter
        return rows.new_zeros(45, N).index_put((scatter[lands],), rows[lands])

    assert_same_gradients(ours, theirs, randn(7, K, device=device), randn(GROUPS, K, N, device=device))


@pytest.mark.parametrize("device", DEVICES)
def test_masked_groups_and_groups_along_k_have_gradients(device: str) -> None:
    counts, ends = torch.tensor([3, 0, 12, 40], device=device), torch.tensor(ENDS, device=device)
    has_group = torch.arange(12, device=device)[:, None] < counts[:, None, None]
    assert_same_gradients(
        lambda a, b: st.grouped_matmul(a, b, counts=counts),
        lambda a, b: a @ b * has_group,
        *(randn(GROUPS, 12, K, device=device), randn(GROUPS, K, N, device=device)),
    )
    assert_same_gradients(
        lambda x, dy: st.grouped_matmul(x.T, dy, ends),
        lambda x, dy: torch.stack(
            [x[start:end].T @ dy[start:end] for start, end in zip([0, *ENDS], ENDS, strict=False)]
        ),
        *(randn(M, K, device=device), randn(M, N, device=device)),
    )


@pytest.mark.parametrize("device", DEVICES)
def test_combine_has_gradients(device: str) -> None:
    rows = torch.tensor([[0, 11, 5], [5, -1, 5], [12, 1, 2], [7, 8, 9]], device=device)
    leaves = randn(12, N, device=device), randn(4, 3, dtype=torch.float32, device=device)
    assert_same_gradients(st.combine, lambda y, w: (w[..., None] * y.view(4, 3, N)).sum(1), *leaves)
    assert_same_gradients(
        lambda y, w: st.combine(y, w, rows),
        lambda y, w: ((w * (rows % 12 == rows))[..., None] * y[rows % 12]).sum(1),
        *leaves,
    )


def test_each_product_of_a_list_has_gradients() -> None:
    assert_same_gradients(
        lambda a, b: torch.cat(st.grouped_matmul([a, a[:3]], b)),
        lambda a, b: torch.cat([a, a[:3]]) @ b,
        randn(M, K),
        randn(K, N),
    )


def test_a_grouped_epilogue_loses_no_gradient_in_silence() -> None:
    y = st.grouped_matmul(randn(M, K).requires_grad_(), randn(GROUPS, K, N), torch.tensor(ENDS), "relu(acc)")
    with pytest.raises(NotImplementedError, match="without an epilogue"):
        y.sum().backward()


def test_one_graph_trains_every_number_of_tokens() -> None:
    def layer(x: Tensor, w: Tensor, weights: Tensor, experts: Tensor) -> Any:
        labels, choices = experts.flatten().sort(stable=True)
        ends = torch.searchsorted(labels, torch.arange(GROUPS), right=True)
        indices = {"gather": choices // 2, "scatter": choices, "scatter_rows": choices.shape[0]}
        return st.combine(st.grouped_matmul(x, w.mT, ends, **indices), weights)

    counter = CompileCounterWithBackend("aot_eager")
    function, w = compiled(layer, counter), randn(GROUPS, N, K).requires_grad_()
    for tokens in (GROUPS, 19):
        x, weights, experts = randn(tokens, K), torch.rand(tokens, 2), torch.randint(GROUPS, (tokens, 2))
        for each in (x, weights, experts):
            torch._dynamo.mark_dynamic(each, 0)
        leaves = x.requires_grad_(), w, weights.requires_grad_()
        results = [each(*leaves, experts) for each in (function, layer)]
        torch.testing.assert_close(
            *[(y, *torch.autograd.grad(y.square().sum(), leaves)) for y in results], rtol=0, atol=0
        )
    assert counter.frame_count == 1


def test_groups_along_k_are_quantized_in_compiled_code() -> None:
    def weight_gradient(x: Tensor, ends: Tensor) -> Any:
        columns = stt.quantize(x.T, "e4m3", (1, 16), offsets=ends)
        return stt.grouped_matmul(columns, columns.T, ends, "acc, sum(acc, axis=-1)")

    x, ends = randn(M, K), torch.tensor(ENDS)
    torch.testing.assert_close(compiled(weight_gradient)(x, ends), weight_gradient(x, ends), rtol=0, atol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("format", ["BF16", "FP8", "INT4", "MXFP4"])
def test_the_expert_layers_agree(format: str, device: str) -> None:
    experts = example("expert_layer")
    *weights, arguments = experts["random_case"](experts["TINY"], 50, device)
    layer = experts["ExpertLayer"](*weights, format)
    found, expected = layer(*arguments), experts["plain_layer"](*arguments, *layer.stored_weights())
    assert experts["worst_error"](found, expected) < (0.12 if format == "FP8" else 0.01)


@pytest.mark.gpu
def test_a_captured_expert_layer_follows_a_new_routing() -> None:
    experts = example("expert_layer")
    *weights, (x, shares, chosen) = experts["random_case"](experts["TINY"], 50, "cuda")
    layer, graph = experts["ExpertLayer"](*weights, "FP8"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = layer(x, shares, chosen)
    chosen.copy_(chosen % 2 * 3)  # Four experts get nothing.
    graph.replay()
    assert torch.equal(y, layer(x, shares, chosen))


@pytest.mark.gpu
def test_training_never_waits_for_the_gpu() -> None:
    x, b = randn(7, K, device="cuda").requires_grad_(), randn(GROUPS, K, N, device="cuda").requires_grad_()
    gather, ends = torch.randint(7, (M,)).cuda(), torch.tensor([9, 9, 30, M], device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        st.grouped_matmul(x, b, ends, gather=gather).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert x.grad is not None and x.grad.isfinite().all()
