import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
from stiletto import deep_gemm
from stiletto.deep_gemm import alias
from torch_support import DEVICES, assert_near, randn, rounded, seeded  # noqa: F401

M, N, K = 20, 200, 384

MOCK = """
from .utils import per_token_cast_to_fp8

calls = []

def _recorder(name):
    return lambda *positional, **named: calls.append(name)

fp8_gemm_nt, m_grouped_fp8_gemm_nt_masked, set_num_sms = map(_recorder, ["dense", "grouped", "sms"])

def get_mk_alignment_for_contiguous_layout():
    return 64
"""


def operands(device: str = "cpu") -> tuple[Any, Any, torch.Tensor]:
    x, w = randn(M, K, device=device), randn(N, K, device=device)
    a, b = deep_gemm.per_token_cast_to_fp8(x, False), deep_gemm.per_block_cast_to_fp8(w, False)
    return a, b, rounded(x, 1, 128) @ rounded(w, 128, 128).T


@pytest.fixture
def unimported() -> Iterator[None]:
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "deep_gemm"]:
        del sys.modules[name]
    deep_gemm.set_num_sms(0)
    deep_gemm.set_mk_alignment_for_contiguous_layout(128)


@pytest.mark.parametrize("device", DEVICES)
def test_the_forward_product_takes_scales_in_either_order(device: str) -> None:
    (codes, scales), b, expected = operands(device)
    assert scales.is_contiguous()
    aligned = deep_gemm.get_mn_major_tma_aligned_tensor(scales[:19])
    assert aligned.stride() == (1, 20) and deep_gemm.get_mn_major_tma_aligned_tensor(aligned) is aligned
    for each in (scales[:19], aligned):
        d = torch.full((19, N), torch.nan, dtype=torch.bfloat16, device=device)
        deep_gemm.fp8_gemm_nt((codes[:19], each), b, d, disable_ue8m0_cast=True)
        assert_near(d, expected[:19], 3e-3)


@pytest.mark.parametrize("layout", ["nt", "nn", "tn", "tt"])
def test_a_name_says_which_operands_are_transposed(layout: str) -> None:
    a, b, expected = operands()
    a = tuple(each.T for each in a) if layout[0] == "t" else a
    b = tuple(each.T for each in b) if layout[1] == "n" else b
    d = torch.empty(M, N)
    getattr(deep_gemm, f"fp8_gemm_{layout}")(a, b, d)
    assert_near(d, expected, 1e-5)

    x, w = randn(M, K), randn(N, K)
    getattr(deep_gemm, f"bf16_gemm_{layout}")(x.T if layout[0] == "t" else x, w.T if layout[1] == "n" else w, d, d)
    assert_near(d, expected + x.float() @ w.float().T, 1e-5)


@pytest.mark.parametrize("recipes", [{"recipe": (1, 1, 128)}, {"recipe_a": (1, 128), "recipe_b": (1, 128)}])
def test_the_weight_gradient_is_added_to_c(recipes: dict[str, Any]) -> None:
    dy, x, d = randn(K, M), randn(K, N), torch.ones(M, N)
    a, b = (deep_gemm.per_channel_cast_to_fp8(each, False) for each in (dy, x))
    deep_gemm.fp8_gemm_tn(a, b, d, c=d, **recipes)
    assert_near(d, 1 + rounded(dy, 128, 1).T @ rounded(x, 128, 1), 1e-5)


def stacked(cast: Any, matrices: torch.Tensor) -> Any:
    return tuple(map(torch.stack, zip(*[cast(each, False) for each in matrices], strict=True)))


def kept(matrices: torch.Tensor, rows: int) -> torch.Tensor:
    return torch.stack([rounded(each, rows, 128) for each in matrices])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("use_psum_layout", [False, True])
def test_contiguous_groups_start_at_the_alignment(use_psum_layout: bool, device: str) -> None:
    x, w, groups = randn(512, K, device=device), randn(3, N, K, device=device), {0: range(130), 2: range(256, 300)}
    labels = [next((group for group, rows in groups.items() if row in rows), -1) for row in range(512)]
    layout = torch.tensor([130, 256, 300] if use_psum_layout else labels, dtype=torch.int32, device=device)
    fp8 = deep_gemm.per_token_cast_to_fp8(x, False), stacked(deep_gemm.per_block_cast_to_fp8, w)
    for name, arguments, (a, b) in (
        ("fp8_gemm_nt", fp8, (rounded(x, 1, 128), kept(w, 128))),
        ("bf16_gemm_nt", (x, w), (x, w)),
        ("bf16_gemm_nn", (x, w.mT), (x, w)),
    ):
        d = x.new_zeros(512, N)
        getattr(deep_gemm, f"m_grouped_{name}_contiguous")(*arguments, d, layout, use_psum_layout=use_psum_layout)
        for group, rows in groups.items():
            assert_near(d[rows], a[rows].float() @ b[group].float().T, 3e-3)
        assert not d[384:].any()


@pytest.mark.parametrize("device", DEVICES)
def test_masked_groups_under_all_their_names(device: str) -> None:
    x, w = randn(3, M, K, device=device), randn(3, N, K, device=device)
    counts = torch.tensor([M, 0, 7], dtype=torch.int32, device=device)
    has_group = torch.arange(M, device=device)[:, None] < counts[:, None, None]
    fp8 = stacked(deep_gemm.per_token_cast_to_fp8, x), stacked(deep_gemm.per_block_cast_to_fp8, w)
    names = [name for name in deep_gemm.__all__ if name.endswith("masked")]
    assert len(names) == 5
    for name in names:
        d = x.new_zeros(3, M, N)
        getattr(deep_gemm, name)(*(fp8 if "fp8" in name else (x, w)), d, counts, 8)
        assert_near(d, (kept(x, 1) @ kept(w, 128).mT if "fp8" in name else x.float() @ w.float().mT) * has_group, 3e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["fp8_gemm_nt", "fp8_gemm_tn", "bf16_gemm_tn"])
def test_groups_along_k_are_added_to_c(name: str, device: str) -> None:
    ks, d = [256, 0, 128], torch.ones(3, 24, N, device=device)
    arguments: Any = [randn(K, 24, device=device), randn(K, N, device=device)]
    a, b = (rounded(each, 128, 1) if "fp8" in name else each.float() for each in arguments)
    if "fp8" in name:
        arguments = [deep_gemm.per_channel_cast_to_fp8(each, False) for each in arguments]
    if name.endswith("nt"):
        arguments = [
            (torch.cat([part.T.flatten() for part in codes.split(ks)]), scales.T) for codes, scales in arguments
        ]
    gemm, lengths = (
        getattr(deep_gemm, f"k_grouped_{name}_contiguous"),
        torch.tensor(ks, dtype=torch.int32, device=device),
    )
    gemm(*arguments, d, ks, lengths, d)
    assert_near(
        d, 1 + torch.stack([left.T @ right for left, right in zip(a.split(ks), b.split(ks), strict=True)]), 1e-3
    )
    with pytest.raises(ValueError, match="ks_cpu is"):
        gemm(*arguments, d, [128, 0, 128], lengths, d)


def test_ue8m0_scales_are_powers_of_two() -> None:
    _, scales = deep_gemm.per_token_cast_to_fp8(randn(M, K), use_ue8m0=True)
    assert scales.dtype == torch.float32 and (scales.frexp().mantissa == 0.5).all()


def test_a_recipe_must_fit() -> None:
    a, b, _ = operands()
    with pytest.raises(ValueError, match="scales has shape"):
        deep_gemm.fp8_gemm_nt(a, b, torch.empty(M, N), recipe=(1, 1, 128))
    with pytest.raises(ValueError, match="scales has shape"):
        deep_gemm.fp8_gemm_nt((a[0], a[1][:, :1]), b, torch.empty(M, N))
    with pytest.raises(ValueError, match="both the others"):
        deep_gemm.fp8_gemm_nt(a, b, torch.empty(M, N), recipe_a=(1, 128))


def test_packed_operands_and_a_missing_result_are_refused() -> None:
    (codes, scales), b, _ = operands()
    with pytest.raises(TypeError, match=r"a\[0\] has type torch.int8"):
        deep_gemm.fp8_gemm_nt((codes.view(torch.int8), scales), b, torch.empty(M, N))
    with pytest.raises(TypeError, match="pair of codes and scales"):
        deep_gemm.fp8_gemm_nt(codes, b, torch.empty(M, N))
    with pytest.raises(TypeError, match="d is of class NoneType"):
        deep_gemm.fp8_gemm_nt((codes, scales), b, None)


def test_only_scales_of_single_rows_change_their_order() -> None:
    (_, a), (_, b), _ = operands()
    transform = deep_gemm.transform_sf_into_required_layout
    assert transform(a, M, K, (1, 128, 128), is_sfa=True).stride() == transform(a, M, K, (1, 128)).stride() == (1, M)
    assert transform(b, N, K, (1, 128, 128), is_sfa=False) is b
    with pytest.raises(ValueError, match=r"need \(4, 2, 3\)"):
        transform(b, N, K, (128, 128), num_groups=4)


@pytest.mark.usefixtures("unimported")
def test_the_alias_leaves_the_real_package_what_we_lack(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "deep_gemm").mkdir()
    (tmp_path / "deep_gemm" / "__init__.py").write_text(MOCK)
    (tmp_path / "deep_gemm" / "utils.py").write_text("def per_token_cast_to_fp8(): return 'theirs'")
    monkeypatch.syspath_prepend(tmp_path)
    alias.install()
    alias.install()
    module = importlib.import_module("deep_gemm")

    a, b, expected = operands()
    d = torch.empty(M, N)
    module.fp8_gemm_nt(a, b=b, d=d)
    assert_near(d, expected, 1e-5)
    assert module.calls == [] and module.per_token_cast_to_fp8() == "theirs"

    module.fp8_gemm_nt((a[0], a[1].view(torch.int32)), b, d)
    module.fp8_gemm_nt(a, b, d, alpha=2.0)
    module.m_grouped_fp8_gemm_nt_masked()
    module.set_num_sms(8)
    assert module.calls == ["dense", "dense", "grouped", "sms"] and deep_gemm.get_num_sms() == 8
    assert deep_gemm.get_mk_alignment_for_contiguous_layout() == 64


@pytest.mark.skipif(importlib.util.find_spec("deep_gemm") is not None, reason="DeepGEMM is installed")
@pytest.mark.usefixtures("unimported")
def test_the_alias_stands_in_for_a_missing_package() -> None:
    alias.install()
    assert importlib.util.find_spec("deep_gemm") is not None
    assert importlib.import_module("deep_gemm").fp8_gemm_nt is deep_gemm.fp8_gemm_nt
    assert importlib.import_module("deep_gemm.utils.math").ceil_div(5, 2) == 3
    assert importlib.import_module("deep_gemm.utils.layout").get_tma_aligned_size(5, 4) == 8
    assert not hasattr(sys.modules["deep_gemm"], "fp8_mqa_logits")
