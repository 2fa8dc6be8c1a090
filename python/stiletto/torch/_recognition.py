"""Finds out whether a module computes down(act(gate(x)) * up(x)), from a trace of its `forward` and not from names."""

import copy
import inspect
import operator
from dataclasses import dataclass
from typing import Any, TypeGuard

import torch
from torch import fx, nn
from torch.nn import functional

from ._layers import has_hooks

_ACTIVATIONS = {functional.silu: "silu", functional.relu: "relu", torch.relu: "relu", torch.sigmoid: "sigmoid"}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}


@dataclass(frozen=True)
class Gate:
    """The names of a gated MLP's children. `gate` and `up` are the same if one layer computes [gate | up]."""

    gate: str
    up: str
    down: str
    activation: str


class _Tracer(fx.Tracer):
    """Looks into every module but the linear layers."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.layers = layers

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return m in self.layers


def _is_layer(node: Any) -> TypeGuard[fx.Node]:
    return isinstance(node, fx.Node) and node.op == "call_module" and len(node.args) == 1 and not node.kwargs


def _calls(node: Any, *targets: Any) -> TypeGuard[fx.Node]:
    return isinstance(node, fx.Node) and node.op in ("call_function", "call_method") and node.target in targets


def _activation_of(node: Any) -> str | None:
    if _calls(node, *_ACTIVATIONS) and len(node.args) == 1:
        return _ACTIVATIONS[node.target]  # type: ignore[index]
    if _calls(node, functional.gelu) and len(node.args) == 1:
        return _GELUS.get(str(node.kwargs.get("approximate", "none")))
    return None


def _halved_layer(gate: Any, up: Any) -> fx.Node | None:
    """The layer in `gate, up = layer(x).chunk(2, dim=-1)`."""
    if not (_calls(gate, operator.getitem) and _calls(up, operator.getitem)):
        return None
    chunk = gate.args[0]
    if gate.args[1] != 0 or up.args != (chunk, 1) or not _calls(chunk, "chunk", torch.chunk) or not chunk.args:
        return None
    arguments = dict(zip(("chunks", "dim"), chunk.args[1:], strict=False)) | dict(chunk.kwargs)
    return chunk.args[0] if arguments == {"chunks": 2, "dim": -1} and _is_layer(chunk.args[0]) else None


def _match(graph: fx.Graph) -> Gate | None:
    x, *steps, output = graph.nodes
    down = output.args[0]
    # A value that nothing uses stands for a side effect, which the fused layers would not have.
    if not _is_layer(down) or not all(step.users for step in steps):
        return None
    product = down.args[0]
    if not _calls(product, operator.mul, torch.mul, "mul") or len(product.args) != 2 or product.kwargs:
        return None
    for activated, up in (product.args, product.args[::-1]):
        if isinstance(activated, fx.Node) and (activation := _activation_of(activated)):
            gate = activated.args[0]
            if both := _halved_layer(gate, up):
                gate = up = both
            elif not (_is_layer(gate) and _is_layer(up)) or gate.target == up.target:
                continue
            if gate.args[0] is x and up.args[0] is x and down.target not in (gate.target, up.target):
                return Gate(str(gate.target), str(up.target), str(down.target), activation)
    return None


def _trace(module: nn.Module, layers: list[nn.Module], training: bool) -> Gate | None:
    # A copy that shares the layers takes whatever `forward` stores while it is traced.
    stand_in = copy.deepcopy(module, {id(layer): layer for layer in layers})
    parts = [part for part in stand_in.modules() if part not in layers]
    for part in parts:
        part.training = training

    def attributes() -> list[dict[str, Any]]:
        return [dict(vars(part)) for part in parts]

    before = attributes()
    graph = _Tracer(layers).trace(stand_in)
    for old, new in zip(before, attributes(), strict=True):
        if old.keys() != new.keys() or any(old[name] is not new[name] for name in old):
            return None
    return _match(graph)


def recognize(module: nn.Module, layers: list[nn.Module]) -> Gate | None:
    """`layers` are the module's linear children. They must be all its state, and the trace must use them all."""
    others = [part for part in module.modules() if part not in layers]
    if len(layers) not in (2, 3) or any(has_hooks(part) for part in others):
        return None
    if any([*part.parameters(recurse=False), *part.buffers(recurse=False)] for part in others):
        return None
    arguments = list(inspect.signature(module.forward).parameters.values())
    if len(arguments) != 1 or arguments[0].kind in (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD):
        return None
    try:
        gate, in_training = (_trace(module, layers, training) for training in (False, True))
    except Exception:  # Code that cannot be traced may raise anything. It is simply not known to be a gated MLP.
        return None
    if gate is None or gate != in_training or len({gate.gate, gate.up, gate.down}) != len(layers):
        return None
    return gate
