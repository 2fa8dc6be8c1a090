"""The engine for other GPUs, forced on this one."""

from suite.family import Family, Settings
from suite.profiler import Sweep


def families(settings: Settings) -> list[Family]:
    shapes = [settings.shrink((4096, 4096, 4096))]
    sweep = Sweep(["--operation=gemm", "--A=bf16"], shapes, settings, environment={"STILETTO_ENGINE": "portable"})
    title = "The portable engine, BF16"
    return [Family("portable", title, sweep.rows, [sweep.warm_up], [settings.profiler], case_heading="M×N×K")]
