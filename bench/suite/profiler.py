"""Cases that `stiletto profile` verifies and times beside its own peer."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from suite.family import Cases, Row, Settings, Shape, label_of
from suite.machine import read_limit_microseconds

Result = dict[str, Any]  # One of those of `stiletto profile --json`.


def run_profiler(
    flags: Sequence[str], shapes: Sequence[Shape], settings: Settings, environment: Mapping[str, str] | None = None
) -> list[Result]:
    """What was measured, even if the process failed."""
    listed = ",".join("x".join(map(str, shape)) for shape in dict.fromkeys(shapes))
    words = [*flags, f"--shapes={listed}", f"--rounds={settings.rounds}", "--verbose=false"]
    words += [f"--tuned={str(settings.tuned).lower()}", "--compare=cublas" if settings.on_gpu else "--backend=cpu"]
    words += [] if settings.full_verification else ["--quick-verification"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "results.json"
        command = [str(settings.profiler), "profile", *words, *settings.profiler_flags, f"--json={path}"]
        subprocess.run(command, env={**(environment or {}), **os.environ})
        return json.loads(path.read_text())["results"] if path.exists() else []


def row_of(label: str, ours: Result | None, peer: Result | None, peer_name: str) -> Row:
    if not ours or not ours["timing"]:
        return Row(label, note=ours["disposition"] if ours else "not run")
    plan = ours["kernel"][ours["kernel"].rfind(ours["tiling"]["engine"]) :]
    row = Row(label, ours["timing"]["seconds"] * 1e6, of_limit=ours["share_of_limit"], note=plan)
    if peer and peer["timing"]:
        row.peers[peer_name] = peer["timing"]["seconds"] * 1e6
        if peer["provider"] == "OpenBLAS":  # Its name tells which kernels it chose.
            row.note += f" against {peer['kernel']}"
    return row


@dataclass(frozen=True)
class Sweep:
    """Shapes that share their flags, and so one process."""

    flags: Sequence[str]
    shapes: Sequence[Shape]
    settings: Settings
    peer: str = "cuBLAS"
    name: str = ""  # Starts the label of each row.
    environment: Mapping[str, str] = field(default_factory=dict)  # Where the user has set nothing.
    counts_output: bool = False  # The limit is that of reading all bytes, and not only the inputs.

    def label(self, shape: Shape) -> str:
        return ", ".join(filter(None, [self.name, label_of(shape)]))

    def warm_up(self) -> None:
        replace(self, flags=[*self.flags, "--profiling-enabled=false"])._results(self.shapes)

    def _results(self, shapes: Sequence[Shape]) -> dict[tuple[Shape, bool], Result]:
        results = run_profiler(self.flags, shapes, self.settings, self.environment)
        return {(tuple(each["arguments"][x] for x in "mnk"), each["provider"] == "stiletto"): each for each in results}

    def _row(self, shape: Shape, results: dict[tuple[Shape, bool], Result]) -> Row:
        row = row_of(self.label(shape), results.get((shape, True)), results.get((shape, False)), self.peer)
        if self.counts_output and row.ours and row.of_limit:
            row.of_limit = read_limit_microseconds(results[shape, True]["bytes"]) / row.ours
        return row

    def rows(self) -> list[Row]:
        rows: dict[Shape, Row] = {}
        left = list(self.shapes)
        while left:
            results = self._results(left)
            rows |= {shape: self._row(shape, results) for shape in left}
            # The first failure may have ended the process or spoiled its context, so the others get another.
            left = [shape for shape in left if not rows[shape].ours][1:]
        return list(rows.values())

    def row(self) -> Row:
        (only,) = self.rows()
        return only


def cases_of(sweeps: Sequence[Sweep]) -> Cases:
    """For sweeps of one shape each."""
    return {sweep.label(sweep.shapes[0]): sweep.row for sweep in sweeps}
