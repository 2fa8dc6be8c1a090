"""A family is a list of cases whose speed-ups make one geometric mean."""

import json
import subprocess
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

Case = TypeVar("Case")
Shape = tuple[int, ...]


def label_of(shape: Shape) -> str:
    return "×".join(map(str, shape))


@dataclass(frozen=True)
class Settings:
    build: Path
    device: str = "cuda"  # With "cpu", families shrink their shapes: that tries the suite out, and measures nothing.
    quick: bool = False
    rounds: int = 9
    seeds: Sequence[int] = (0,)
    tuned: bool = False
    full_verification: bool = False
    profiler_flags: Sequence[str] = ()

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def profiler(self) -> Path:
        return self.build / "stiletto"

    def shrink(self, shape: Shape) -> Shape:
        """M x N x K as it is, or tiny if the suite is only tried out."""
        return shape if self.on_gpu else (min(shape[0], 32), 128, 128)

    def sample(self, cases: list[Case]) -> list[Case]:
        """All of them or, for a quick run, the first and the last."""
        return [cases[0], cases[-1]] if self.quick and len(cases) > 2 else cases


@dataclass
class Row:
    """One case. Its times are in the family's unit, and each key heads a column."""

    case: str
    ours: float | None = None  # Only ever that of a verified result.
    peers: dict[str, float] = field(default_factory=dict)  # The speed-up is over the best of these.
    estimates: dict[str, float] = field(default_factory=dict)  # Peers that were not run.
    others: dict[str, float] = field(default_factory=dict)  # Shown, but not raced against.
    of_limit: float | None = None
    note: str = ""  # The plan, or why there is no time.
    facts: dict[str, str] = field(default_factory=dict)  # They become figures of the family, by their labels.

    def speedup(self, with_estimates: bool = False) -> float | None:
        times = [*self.peers.values(), *(self.estimates.values() if with_estimates else [])]
        return min(times) / self.ours if times and self.ours else None


Cases = Mapping[str, Callable[[], Row]]


@dataclass(frozen=True)
class Family:
    """`measure` and `warm_ups` run in other processes, so they must be picklable, as top-level functions are."""

    name: str
    title: str
    # One function has a process to itself. Cases share one with those of other families, until a case fails.
    measure: Callable[[], list[Row]] | Cases
    # These fill the compilers' disk caches. Those of all families run side by side, before anything is timed.
    warm_ups: Sequence[Callable[[], object]] = ()
    programs: Sequence[Path] = ()  # The family is passed over unless these are built.
    unit: str = "µs"
    case_heading: str = "Case"
    # Further headline figures by their labels. It is called only if every row has a time.
    figures: Callable[[list[Row]], dict[str, str]] | None = None
    on_cpu: bool = False


def attempt(case: str, measure: Callable[[], Row]) -> Row:
    """Lets the other cases of a family go on when this one fails."""
    try:
        return measure()
    except Exception as error:
        traceback.print_exc()
        return Row(case, note=f"{type(error).__name__}: {error}".splitlines()[0])


def json_lines_of(program: Path) -> list[dict[str, Any]]:
    """Runs a program that prints one JSON object for each line, and raises if it fails."""
    output = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]
