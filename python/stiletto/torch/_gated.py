"""down(act(gate(x)) * up(x)) in two GEMMs.

The gate's and the up projection's weights stay two parameters under their own names, and are laid side by side in one
piece of memory. Whether they still lie so is checked at each call, so nothing that moves them can make a result wrong.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .. import Quantized, matmul
from .._quantized import assemble_quantized
from ._layers import Linear, QuantizedLinear, has_hooks
from ._linear import affine, as_rows, like_input, needs_gradient, operand_for, takes_fp8_input
from ._operators import Operator
from ._recognition import Gate
from ._shared_input import ACTIVATION_BLOCK

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "relu": functional.relu,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


def _is_column_major(matrix: Tensor) -> bool:
    (rows, columns), (row_stride, column_stride) = matrix.shape, matrix.stride()
    return (rows == 1 or row_stride == 1) and (columns == 1 or column_stride == rows)


def _side_by_side(left: Any, right: Any) -> Any:
    """[left | right] in their own memory, or None."""
    if isinstance(left, Quantized):
        block = left.block
        is_plain = all(
            each.zero_points is None and each.tensor_scale is None and each.order is None for each in (left, right)
        )
        if not is_plain or block != right.block or block[1] is None or left.shape[1] % block[1]:
            return None
        data, scales = _side_by_side(left.data, right.data), _side_by_side(left.scales, right.scales)
        return None if data is None or scales is None else assemble_quantized(data, scales, block, None, None)
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)) or left.dtype != right.dtype:
        return None
    rows, columns = left.shape
    if not (right.shape == (rows, columns) and _is_column_major(left) and _is_column_major(right)):
        return None
    if right.data_ptr() != left.data_ptr() + left.nbytes or left.untyped_storage() is not right.untyped_storage():
        return None
    return left.as_strided((rows, 2 * columns), (1, rows))


@functools.cache
def _epilogue(start: str, activation: str, biases: tuple[str, ...], in_fp8: bool) -> str:
    gate, up = (f"({name} + {name}_bias)" if f"{name}_bias" in biases else name for name in ("gate", "up"))
    result = f"{activation}({gate}) * {up}"
    return f"{start}; quantize({result}, e4m3, block={ACTIVATION_BLOCK})" if in_fp8 else f"{start}; {result}"


def gated_product(
    a: Any, gate: Any, up: Any, activation: str, inputs: Any, out_dtype: Any, in_fp8: bool, multiply: Any = None
) -> Any:
    """act(a @ gate + gate_bias) * (a @ up + up_bias). Without `up`, `gate` and its bias hold both halves."""
    recipe = activation, () if up is None else tuple(inputs), in_fp8
    multiply = multiply or matmul
    hidden_dtype = None if in_fp8 else out_dtype
    both = gate if up is None else _side_by_side(gate, up)
    if both is not None:
        start = "gate, up = halves(acc + gate_bias)" if up is None and inputs else "gate, up = halves(acc)"
        return multiply(a, both, _epilogue(start, *recipe), inputs, out_dtype=hidden_dtype)
    up_sums = multiply(a, up, out_dtype=out_dtype)
    return multiply(a, gate, _epilogue("gate = acc", *recipe), {**inputs, "up": up_sums}, out_dtype=hidden_dtype)


_gated_matmul = Operator("gated_matmul", gated_product)


def _weight_of(layer: Any, dtype: torch.dtype) -> Tensor | Quantized | None:
    """None if the layer has to be called: it is wrapped or watched, or has to cast or quantize its weight."""
    if has_hooks(layer):
        return None
    if type(layer) is QuantizedLinear:
        return layer.quantized_weight()
    weight = layer.weight if type(layer) is Linear and not layer.fp8 else None
    return weight if weight is not None and weight.dtype == dtype else None


def _owns_its_memory(tensor: Tensor) -> bool:
    """If not, it is joined already, or lies in the buffer of a trainer that counts on finding it there."""
    is_ordinary = type(tensor) in (Tensor, nn.Parameter) and not tensor.is_meta
    return is_ordinary and tensor.untyped_storage().nbytes() == tensor.nbytes


class GatedMLP(nn.Module):
    """What `convert` makes of a gated MLP. Where gradients are needed, it calls its layers one by one."""

    def __init__(self, layers: dict[str, nn.Module], gate: Gate) -> None:
        super().__init__()
        self._gate = gate
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.register_load_state_dict_post_hook(_join_after_loading)  # type: ignore[no-untyped-call]
        self._join_weights()

    def forward(self, x: Tensor) -> Tensor:
        names = self._gate
        gate, up, down = getattr(self, names.gate), getattr(self, names.up), getattr(self, names.down)
        y = self._fused(x, gate, up, down)
        if y is None:
            first, second = gate(x).chunk(2, dim=-1) if gate is up else (gate(x), up(x))
            y = down(_ACTIVATIONS[names.activation](first) * second)
        return y

    def _fused(self, x: Tensor, gate: Any, up: Any, down: Any) -> Tensor | None:
        if type(gate) not in (Linear, QuantizedLinear):
            return None
        rows = as_rows(x, gate.in_features)
        gate_weight, up_weight, down_weight = [_weight_of(layer, rows.dtype) for layer in (gate, up, down)]
        if gate_weight is None or up_weight is None or down_weight is None:
            return None
        if takes_fp8_input(gate_weight) != takes_fp8_input(up_weight):
            return None
        if torch.is_grad_enabled() and needs_gradient(
            rows, gate.weight, gate.bias, up.weight, up.bias, down.weight, down.bias
        ):
            return None
        biases = {"gate_bias": gate.bias, "up_bias": None if gate is up else up.bias}
        hidden = _gated_matmul(
            a=operand_for(gate_weight, rows),
            gate=gate_weight.T,
            up=None if gate is up else up_weight.T,
            activation=self._gate.activation,
            inputs={name: bias for name, bias in biases.items() if bias is not None},
            out_dtype=rows.dtype,
            in_fp8=takes_fp8_input(down_weight),
        )
        return like_input(affine(hidden, down_weight, down.bias, rows.dtype), x)

    def _join_weights(self) -> None:
        """Lays the weights side by side. Moving, copying or loading the module does so by itself."""
        gate, up = getattr(self, self._gate.gate), getattr(self, self._gate.up)
        if gate is up or type(gate) is not type(up) or type(gate) not in (Linear, QuantizedLinear):
            return
        for name in ("weight", "weight_scale_inv") if type(gate) is QuantizedLinear else ("weight",):
            first, second = getattr(gate, name), getattr(up, name)
            kinds = [(each.shape, each.dtype, each.device) for each in (first, second)]
            if name != "weight" and not first.is_contiguous():
                continue  # Scales that lie by columns are read fastest as they are.
            if kinds[0] == kinds[1] and first is not second and _owns_its_memory(first) and _owns_its_memory(second):
                with torch.inference_mode(first.is_inference()):  # What could be trained before still can.
                    both = first.new_empty((2, *first.shape))
                    first.data, second.data = both[0].copy_(first.data), both[1].copy_(second.data)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "GatedMLP":
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self._join_weights()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._join_weights()

    def extra_repr(self) -> str:
        return f"activation={self._gate.activation}"


def _join_after_loading(module: GatedMLP, incompatible_keys: Any) -> None:
    module._join_weights()
