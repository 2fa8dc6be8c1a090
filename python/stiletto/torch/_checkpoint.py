"""Loads a published checkpoint into a model."""

import os
from typing import Any

import torch
from torch import Tensor, nn

from .. import Quantized, _checkpoints
from .._types import swapped
from ._conversion import convert, is_linear, is_transposed, replace_modules, tied_parameters
from ._layers import QuantizedLinear, has_hooks

# Scales for activations, which our layers compute at each call instead, and for the attention's cache.
_STATIC_SCALES = ("input_scale", "input_global_scale", "input_zero_point", "k_scale", "v_scale")


def _tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """What a checkpoint has to give. A quantized weight brings its own scales."""
    tensors = model.state_dict(keep_vars=True)
    for name, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, QuantizedLinear):
            for part in module._names[1:]:
                del tensors[f"{name}.{part}".removeprefix(".")]
    return tensors


def _is_turned(checkpoint: _checkpoints.Checkpoint, name: str) -> bool:
    """The files of gpt-oss have each expert as [out, in], and its model in transformers as [in, out]."""
    settings = checkpoint.config.get("quantization_config") or {}
    return settings.get("quant_method") == "mxfp4" and name.endswith("_proj") and len(checkpoint.shape_of(name)) == 3


def _check(own: dict[str, Tensor], checkpoint: _checkpoints.Checkpoint, strict: bool) -> None:
    given = {id(own[name]) for name in checkpoint if name in own}
    missing = [name for name, tensor in own.items() if id(tensor) not in given]
    unknown = [name for name in checkpoint if name not in own and name.rpartition(".")[2] not in _STATIC_SCALES]
    if strict and (missing or unknown):
        raise ValueError(
            f"load_checkpoint: the checkpoint lacks {len(missing)} of the model's tensors, {missing[:3]}, and has "
            f"{len(unknown)} that the model lacks, {unknown[:3]}; check the model's class and its tied weights, "
            "or pass strict=False"
        )
    for name in own.keys() & checkpoint.keys():
        shape = checkpoint.shape_of(name)
        shape = swapped(shape) if _is_turned(checkpoint, name) else shape
        if shape != tuple(own[name].shape):
            raise ValueError(
                f"load_checkpoint: {name} has shape {shape}, but {tuple(own[name].shape)} in the model; "
                "build the model from the checkpoint's config"
            )


def _check_buffers_have_values(model: nn.Module) -> None:
    """Some, such as the frequencies of a rotary embedding, are computed by the constructor and never saved."""
    saved = model.state_dict()
    if empty := [name for name, buffer in model.named_buffers() if buffer.is_meta and name not in saved]:
        raise ValueError(
            f"load_checkpoint: the buffers {empty[:3]} are on the meta device, and no checkpoint holds them; "
            "put only parameters there, as accelerate.init_empty_weights() does, or pass strict=False"
        )


def _fill(tensor: Tensor, values: Tensor, device: torch.device) -> None:
    """The tensor stays the same object, so what is tied to it stays tied."""
    if not tensor.is_meta:
        tensor.copy_(values)
        return
    values = values.to(device, tensor.dtype, copy=True)
    torch.utils.swap_tensors(  # type: ignore[no-untyped-call]
        tensor, nn.Parameter(values, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else values
    )


@torch.no_grad()
def load_checkpoint(
    model: nn.Module, path: str | os.PathLike[str], *, device: Any = None, strict: bool = True, fuse: bool = True
) -> nn.Module:
    """Loads what `stiletto.load_checkpoint` reads into a model, in place, and converts the model. Returns it.

    A linear layer whose weight is quantized in the file becomes a `QuantizedLinear` with those very codes. Other
    quantized tensors, and tied ones, are dequantized. Names and shapes are checked before anything changes.

    Args:
        device: Where to put tensors that are on the meta device. By default PyTorch's default device.
        strict: Refuses a checkpoint that lacks a tensor of the model, or has one that the model lacks.
        fuse: As in `convert`.
    """
    checkpoint = _checkpoints.load_checkpoint(path, framework="torch")
    own, tied = _tensors_of(model), tied_parameters(model)
    _check(own, checkpoint, strict)
    if strict:
        _check_buffers_have_values(model)

    def place_of(tensor: Tensor) -> torch.device:
        return torch.device(device or torch.get_default_device()) if tensor.is_meta else tensor.device

    weights: dict[int, Quantized | Tensor] = {}
    for name in [name for name in own if name in checkpoint]:
        tensor, stored = own.pop(name), checkpoint[name]
        stored = stored.mT if _is_turned(checkpoint, name) else stored
        owner_name, _, attribute = name.rpartition(".")
        owner = model.get_submodule(owner_name)
        takes_codes = is_linear(owner) and not has_hooks(owner) and id(tensor) not in tied
        if attribute == "weight" and (
            isinstance(owner, QuantizedLinear) or takes_codes and isinstance(stored, Quantized)
        ):
            weights[id(owner)] = stored
        else:
            _fill(tensor, stored.dequantize() if isinstance(stored, Quantized) else stored, place_of(tensor))

    def replacement(layer: Any) -> Any:
        if (weight := weights.pop(id(layer), None)) is None:
            return layer
        new = QuantizedLinear(weight, transposed=is_transposed(layer))
        new._apply(lambda each: each.to(place_of(layer.weight), copy=True))  # The file may be written over later.
        new.bias = layer.bias
        return new

    return convert(replace_modules(model, replacement), fuse=fuse)
