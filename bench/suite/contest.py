"""One call of the Python package against its peers in PyTorch: checked, and then timed in the same rounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import stiletto
import torch

from suite.checks import check_close
from suite.family import Family, Row, Settings
from suite.timing import copy_count, time_contenders

Contender = Callable[..., Any]  # Takes the inputs by name.
MakeInputs = Callable[[], dict[str, Any]]

COMPILED = "`torch.compile`"

# A result may be one step of its type from PyTorch's, which rounds a slightly different number.
TOLERANCES = {torch.float8_e4m3fn: 2**-3, torch.bfloat16: 2**-7, torch.float16: 2**-9, torch.float32: 2**-10}


def tensors_of(result: Any) -> list[torch.Tensor]:
    if isinstance(result, stiletto.Quantized):
        return [result.data, result.scales]
    return [tensor for part in result for tensor in tensors_of(part)] if isinstance(result, tuple) else [result]


def in_f32(function: Contender) -> Contender:
    return lambda **inputs: function(**{name: tensor.float() for name, tensor in inputs.items()})


def compiled(function: Contender) -> Contender:
    torch._dynamo.config.recompile_limit = 64  # One process compiles a function for all of a family's shapes.
    return torch.compile(function, dynamic=False, fullgraph=True)


@dataclass
class Contest:
    make_inputs: MakeInputs
    ours: Contender
    expected: Contender  # Gives the results that ours are held to.
    peers: dict[str, Contender]
    others: dict[str, Contender] = field(default_factory=dict)
    input_bytes: int = 0  # Those that ours reads, if it does not read all.
    amend: Callable[[Row], object] = lambda row: None  # Adds what follows from the times.

    def contenders(self) -> dict[str, Contender]:
        return {"ours": self.ours, **self.others, **self.peers}

    def warm_up(self) -> None:
        inputs = self.make_inputs()
        for contender in self.contenders().values():
            contender(**inputs)

    def check(self, inputs: dict[str, Any]) -> None:
        expected = tensors_of(self.expected(**inputs))
        for index, (actual, right) in enumerate(zip(tensors_of(self.ours(**inputs)), expected, strict=True)):
            check_close(f"output {index}", actual, right, TOLERANCES[actual.dtype])

    def run(self, case: str, settings: Settings) -> Row:
        # torch.manual_seed would spend seconds on importing the compiler.
        torch.default_generator.manual_seed(0)
        torch.cuda.manual_seed(0)
        torch.backends.cudnn.benchmark = True  # Not in a warm-up, whose choices would end with its process.
        first = self.make_inputs()
        self.check(first)
        count = copy_count(self.input_bytes or sum(tensor.nbytes for tensor in first.values()), settings)
        copies = [first, *(self.make_inputs() for _ in range(count - 1))]

        def launch(contender: Contender, copy: int) -> object:
            return contender(**copies[copy])

        launches = {name: partial(launch, contender) for name, contender in self.contenders().items()}
        times = time_contenders(launches, count, settings)
        ours, others = times.pop("ours"), {name: times.pop(name) for name in self.others}
        row = Row(case, ours, peers=times, others=others)
        self.amend(row)
        return row


def against_pytorch(make_inputs: MakeInputs, ours: Contender, in_pytorch: Contender) -> Contest:
    """That function runs eagerly and compiled. On F32 inputs it also gives the results that ours are held to."""
    return Contest(make_inputs, ours, in_f32(in_pytorch), {"Eager": in_pytorch, COMPILED: compiled(in_pytorch)})


MakeContest = Callable[[Settings], Contest]  # Called in the process that runs it.


def _warm_up(make: MakeContest, settings: Settings) -> None:
    make(settings).warm_up()


def _run(case: str, make: MakeContest, settings: Settings) -> Row:
    return make(settings).run(case, settings)


def family_of(name: str, title: str, contests: Mapping[str, MakeContest], settings: Settings, **more: Any) -> Family:
    chosen = settings.sample(list(contests.items()))
    cases = {case: partial(_run, case, make, settings) for case, make in chosen}
    return Family(name, title, cases, [partial(_warm_up, make, settings) for _, make in chosen], **more)
