"""Swaps the layers of a model."""

import copy
import fnmatch
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

import torch
from torch import nn

from ._convolution_layers import CONVOLUTIONS
from ._gated import GatedMLP
from ._layers import Linear, QuantizedLinear, TransposedLinear, has_hooks
from ._recognition import recognize

Skip: TypeAlias = str | Iterable[str] | Callable[[str, nn.Module], bool]


def is_transposed(module: nn.Module) -> bool:
    kind = type(module)
    is_conv1d = kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")
    return is_conv1d or kind is TransposedLinear or (kind is QuantizedLinear and bool(module.transposed))


def is_linear(module: nn.Module) -> bool:
    """A subclass may compute something else, or have its weight read by its parent, as in MultiheadAttention."""
    return type(module) in (nn.Linear, Linear, QuantizedLinear) or is_transposed(module)


def tied_parameters(model: nn.Module) -> set[int]:
    """The ids of those that belong to more than one module."""
    owners = Counter(id(parameter) for module in model.modules() for parameter in module.parameters(recurse=False))
    return {key for key, count in owners.items() if count > 1}


def replace_modules(model: nn.Module, replacement: Callable[[nn.Module], nn.Module]) -> nn.Module:
    """Children first, and one at a time, so that the old weights are freed as the new ones are made."""
    places: dict[int, list[tuple[nn.Module, str]]] = {}
    for parent in model.modules():
        for name, child in parent._modules.items():
            places.setdefault(id(child), []).append((parent, name))

    def visit(module: nn.Module) -> nn.Module:
        for name in list(module._modules):
            child = module._modules[name]
            if child is not None and (owners := places.pop(id(child), None)):
                child = visit(child)
                for parent, name_there in owners:
                    parent._modules[name_there] = child
        new = replacement(module)
        new.training = module.training
        return new

    return visit(model)


def _skipped(model: nn.Module, skip: Skip) -> set[int]:
    """The ids of the modules to leave alone, and of all inside them."""
    modules = list(model.named_modules(remove_duplicate=False))
    if callable(skip):
        chosen = [module for name, module in modules if skip(name, module)]
    else:
        chosen = []
        for pattern in [skip] if isinstance(skip, str) else skip:
            found = [module for name, module in modules if _matches(name, pattern)]
            if not found:
                raise ValueError(f"convert: skip has {pattern!r}, which names no module; see model.named_modules()")
            chosen += found
    return {id(part) for module in chosen for part in module.modules()}


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"*.{pattern}")


def _with_same_parameters(layer: Any, fp8: bool, main_grad: bool) -> nn.Module:
    if is_transposed(layer):
        return TransposedLinear(layer.weight, layer.bias, fp8=fp8, main_grad=main_grad)
    new = Linear(layer.in_features, layer.out_features, device="meta", fp8=fp8, main_grad=main_grad)
    new.weight, new.bias = layer.weight, layer.bias
    return new


def _turn_off_fast_path(module: nn.Module) -> None:
    """In evaluation, PyTorch's encoder would read its layers' weights itself, or pass them nested tensors."""
    if isinstance(module, nn.TransformerEncoderLayer):
        module.activation_relu_or_gelu = 0
    elif isinstance(module, nn.TransformerEncoder):
        module.use_nested_tensor = False


def _warn_of_layers_left(model: nn.Module, skipped: set[int]) -> None:
    modules = {name: module for name, module in model.named_modules() if id(module) not in skipped}
    if names := [name for name, module in modules.items() if is_linear(module) and has_hooks(module)]:
        warnings.warn(f"convert leaves alone the layers with hooks, which would be lost: {names}", stacklevel=3)
    kinds = {type(module) for module in modules.values() if isinstance(module, nn.Linear) and not is_linear(module)}
    if names := sorted(kind.__name__ for kind in kinds - {nn.modules.linear.NonDynamicallyQuantizableLinear}):
        warnings.warn(f"convert leaves alone subclasses of nn.Linear, which may compute more: {names}", stacklevel=3)
    convolutions = {type(module) for module in modules.values() if isinstance(module, tuple(CONVOLUTIONS))}
    if names := sorted(kind.__name__ for kind in convolutions - {*CONVOLUTIONS, *CONVOLUTIONS.values()}):
        warnings.warn(f"convert leaves alone subclasses of convolutions, which may compute more: {names}", stacklevel=3)


def _is_block_fp8(layer: QuantizedLinear) -> bool:
    return layer.weight.dtype == torch.float8_e4m3fn and len(layer._names) == 2 and None not in layer._block


def _record_quantization(model: nn.Module) -> None:
    """Unless its config says so, a model of `transformers` that is saved and loaded takes its codes for weights."""
    if not any(kind.__name__ == "PreTrainedModel" for kind in type(model).__mro__):
        return
    layers = [module for module in model.modules() if isinstance(module, QuantizedLinear)]
    if not all(map(_is_block_fp8, layers)) or len({layer._block for layer in layers}) != 1:
        return
    shared: Any = model.config  # Other models may have been made from it.
    config = copy.copy(shared)
    config.quantization_config = {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": list(layers[0]._block),
        "modules_to_not_convert": [
            name
            for name, module in model.named_modules()
            if module not in layers and any(each.dim() > 1 for each in module.parameters(recurse=False))
        ],
    }
    for module in model.modules():
        vars(module).update({name: config for name, value in vars(module).items() if value is shared})


def convert(
    model: nn.Module,
    fp8: Literal["training", "inference"] | None = None,
    *,
    skip: Skip = (),
    fuse: bool = True,
    main_grad: bool = False,
) -> nn.Module:
    """Puts a model's linear layers and convolutions on Stiletto, in place. Returns the model, or a layer's replacement.

    Args:
        fp8: "training" keeps the parameters, and multiplies in blockwise FP8 in both passes. "inference" keeps only
            codes and scales, except of weights that are tied to others. Convolutions keep their types.
        skip: Modules to leave as they are, with all inside them: names, their endings after a dot, patterns such as
            "layers.0.*", or a function of the name and the module.
        fuse: Replaces each module that computes `down(act(gate(x)) * up(x))` by a `GatedMLP` with the same children.
        main_grad: As in `Linear`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: model is of class {type(model).__name__}; for a tensor, use stiletto.convert")
    if fp8 not in (None, "training", "inference"):
        raise ValueError(f"convert: fp8 is {fp8!r}; give None, 'training' or 'inference'")
    if main_grad and fp8 == "inference":
        raise ValueError("convert: main_grad is set, but fp8='inference' freezes the weights; leave one of them out")
    skipped, tied = _skipped(model, skip), tied_parameters(model)
    _warn_of_layers_left(model, skipped)

    def swap(layer: Any) -> Any:
        if type(layer) in CONVOLUTIONS:
            layer.__class__ = CONVOLUTIONS[type(layer)]
        if not is_linear(layer) or type(layer) is QuantizedLinear or has_hooks(layer):
            return layer
        if fp8 == "inference" and id(layer.weight) not in tied:
            return QuantizedLinear(layer.weight, layer.bias, transposed=is_transposed(layer))
        return _with_same_parameters(layer, fp8 == "training", main_grad)

    def replacement(module: nn.Module) -> nn.Module:
        if id(module) in skipped:
            return module
        _turn_off_fast_path(module)
        return fused(swap(module)) if fuse else swap(module)

    model = replace_modules(model, replacement)
    _record_quantization(model)
    return model


def fused(module: nn.Module) -> nn.Module:
    """A `GatedMLP` if the module is one in all but class, or else the module."""
    if isinstance(module, GatedMLP):
        module._join_weights()
        return module
    layers = {name: child for name, child in module.named_children() if is_linear(child)}
    if any(type(layer) not in (Linear, QuantizedLinear) or is_transposed(layer) for layer in layers.values()):
        return module
    gate = recognize(module, list(layers.values()))
    return module if gate is None else GatedMLP(layers, gate)
