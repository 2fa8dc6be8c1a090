"""From DeepGEMM's arguments to Stiletto's."""

from collections.abc import Callable
from typing import Any

import torch

from .. import Quantized
from .._quantized import assemble_quantized
from .utils.math import Scaled

# DeepGEMM's settings hold for the whole process.
options: dict[str, Any] = {"sm_limit": 0, "pdl": True}


def blocks(
    recipe: tuple[int, int, int] | None, recipe_a: tuple[int, int] | None, recipe_b: tuple[int, int] | None
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The blocks of A along (M, K) and of B along (K, N)."""
    if recipe_a is None and recipe_b is None:
        m, n, k = recipe or (1, 128, 128)
        return (m, k), (k, n)
    if recipe is not None or recipe_a is None or recipe_b is None:
        raise ValueError(
            f"recipe is {recipe}, recipe_a {recipe_a} and recipe_b {recipe_b}; pass the first, or else both the others"
        )
    return (recipe_a[0], recipe_a[1]), (recipe_b[1], recipe_b[0])


def matrix(name: str, tensor: torch.Tensor, transpose: bool = False, rank: int = 2) -> torch.Tensor:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} is of class {type(tensor).__name__}; pass a tensor")
    if tensor.dim() != rank:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}; pass {'a matrix' if rank == 2 else 'one matrix for each group'}"
        )
    if not tensor.is_floating_point():  # DeepGEMM packs FP4 codes and UE8M0 scales into integers.
        raise TypeError(f"{name} has type {tensor.dtype}; pass floats, such as FP8 codes and float32 scales")
    return tensor.mT if transpose else tensor


def scaled(name: str, operand: Scaled, block: tuple[int, int], transpose: bool, rank: int = 2) -> Quantized:
    """`matmul` checks that the scales fit."""
    if not isinstance(operand, (tuple, list)) or len(operand) != 2:
        raise TypeError(f"{name} is of class {type(operand).__name__}; pass a pair of codes and scales")
    data, scales = matrix(f"{name}[0]", operand[0], transpose, rank), matrix(f"{name}[1]", operand[1], transpose, rank)
    return assemble_quantized(data, scales, block)


def in_callers_terms(error: ValueError) -> ValueError:
    message = str(error).partition("; for a weight of shape")[0]
    if "shape" in message:
        message += " (a is seen as [M, K] here, and b and its scales as [K, N], however they were passed)"
    if "scales has shape" in message:
        message += "; for other blocks pass a recipe, such as (1, 1, 128)"
    return ValueError(message)


def named(function: Callable[..., None], name: str) -> Callable[..., None]:
    function.__name__ = function.__qualname__ = name
    return function
