"""A time counts only for a result that is right."""

import torch


def check_close(name: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    """Raises unless each element is within `tolerance` of its own magnitude plus the root mean square of all."""
    if actual.shape != expected.shape:
        raise ValueError(f"{name} has shape {list(actual.shape)}, and should have {list(expected.shape)}")
    expected = expected.float()
    room = tolerance * (expected.abs() + expected.square().mean().sqrt())
    wrong = ~((actual.float() - expected).abs() <= room)  # A NaN is wrong too.
    if wrong.any():
        first = tuple(wrong.nonzero()[0].tolist())
        raise ValueError(
            f"{name} has {int(wrong.sum())} wrong elements; at {list(first)} it is "
            f"{actual.float()[first].item()} for {expected[first].item()}"
        )
