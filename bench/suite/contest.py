"""One call of the Python package against the same function in PyTorch: checked, and then timed in the same rounds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import stiletto
import torch

from suite.checks import check_close
from suite.family import Row, Settings
from suite.timing import copy_count, time_contenders

Contender = Callable[..., Any]  # Takes the inputs by name.

# A result may be one step of its type from PyTorch's, which rounds a slightly different number.
TOLERANCES = {torch.float8_e4m3fn: 2**-3, torch.bfloat16: 2**-7, torch.float32: 2**-10}


def tensors_of(result: Any) -> list[torch.Tensor]:
    if isinstance(result, stiletto.Quantized):
        return [result.data, result.scales]
    return [tensor for part in result for tensor in tensors_of(part)] if isinstance(result, tuple) else [result]


@dataclass
class Contest:
    case: str
    make_inputs: Callable[[], dict[str, torch.Tensor]]
    ours: Contender
    # It runs eagerly and compiled. On F32 inputs it also gives the results that ours are held to.
    in_pytorch: Contender
    peers: dict[str, Contender] = field(default_factory=dict)
    others: dict[str, Contender] = field(default_factory=dict)

    def contenders(self) -> dict[str, Contender]:
        compiled = torch.compile(self.in_pytorch, dynamic=False, fullgraph=True)
        return {"ours": self.ours, **self.others, "Eager": self.in_pytorch, "`torch.compile`": compiled, **self.peers}

    def warm_up(self) -> None:
        inputs = self.make_inputs()
        for contender in self.contenders().values():
            contender(**inputs)

    def check(self, inputs: dict[str, torch.Tensor]) -> None:
        expected = tensors_of(self.in_pytorch(**{name: tensor.float() for name, tensor in inputs.items()}))
        for index, (actual, right) in enumerate(zip(tensors_of(self.ours(**inputs)), expected, strict=True)):
            check_close(f"output {index}", actual, right, TOLERANCES[actual.dtype])

    def run(self, settings: Settings) -> Row:
        torch.manual_seed(0)
        first = self.make_inputs()
        self.check(first)
        count = copy_count(sum(tensor.nbytes for tensor in first.values()), settings)
        copies = [first, *(self.make_inputs() for _ in range(count - 1))]

        def launch(contender: Contender, copy: int) -> object:
            return contender(**copies[copy])

        launches = {name: partial(launch, contender) for name, contender in self.contenders().items()}
        times = time_contenders(launches, count, settings)
        ours, others = times.pop("ours"), {name: times.pop(name) for name in self.others}
        return Row(self.case, ours, peers=times, others=others)
