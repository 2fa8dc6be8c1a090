"""The one timing loop for work that is launched from PyTorch. It follows the profiler's method.

The contenders take turns, so that clocks and temperature treat all alike. A turn is a pause, an untimed replay of a
CUDA graph, and a timed one straight after: without the untimed one, launch latency would be counted.
"""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

from suite.family import Settings

Launch = Callable[[int], object]  # Queues one run on that copy of the inputs.

PAUSE_SECONDS = 0.015
TURN_SECONDS = 0.002
COLD_BYTES = 150e6  # Three times the H100's L2 cache.


def copy_count(input_bytes: int, settings: Settings) -> int:
    """So many copies of the inputs that none is still in the cache when its turn comes again."""
    return math.ceil(COLD_BYTES / input_bytes) if settings.on_gpu else 1


class _Turn:
    def __init__(self, launch: Launch, copies: int, passes: int, on_gpu: bool) -> None:
        def work() -> None:
            for index in range(passes * copies):
                launch(index % copies)

        self.launches = passes * copies
        self.on_gpu = on_gpu
        self.replay = work
        if on_gpu:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                work()
            self.replay = graph.replay

    def seconds(self) -> float:
        time.sleep(PAUSE_SECONDS)  # On the CPU, this lets the last contender's threads stop spinning.
        if not self.on_gpu:
            self.replay()
            before = time.perf_counter()
            self.replay()
            return time.perf_counter() - before
        event: Any = torch.cuda.Event  # Its annotations are incomplete.
        start, end = event(enable_timing=True), event(enable_timing=True)
        self.replay()
        start.record()
        self.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3


def _plan_turn(launch: Launch, copies: int, on_gpu: bool) -> _Turn:
    launch(0)  # Whatever compiles or loads lazily does so outside a capture.
    trial = _Turn(launch, copies, 1, on_gpu)
    passes = round(TURN_SECONDS / min(trial.seconds(), trial.seconds()))
    return _Turn(launch, copies, passes, on_gpu) if passes > 1 else trial


def time_contenders(contenders: Mapping[str, Launch], copies: int, settings: Settings) -> dict[str, float]:
    """The median microseconds for each launch of each contender."""
    turns = {name: _plan_turn(launch, copies, settings.on_gpu) for name, launch in contenders.items()}
    samples: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(settings.rounds):
        for name, turn in turns.items():
            samples[name].append(turn.seconds() / turn.launches * 1e6)
    return {name: statistics.median(times) for name, times in samples.items()}
