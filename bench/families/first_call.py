"""What a program waits for before its first result, by first_call.cpp."""

from functools import partial
from pathlib import Path

from suite.family import Family, Row, Settings, json_lines_of


def measure(program: Path) -> list[Row]:
    lines = json_lines_of(program)
    warm = {line["case"]: line["loaded_ms"] for line in lines if line["cache"] == "warm"}
    return [
        Row(
            line["case"],
            line["finished_ms"],
            others={"Planning and loading from the disk cache": warm[line["case"]]},
            note=f"compilations: {line['compilations']}",
        )
        for line in lines
        if line["cache"] == "empty"
    ]


def families(settings: Settings) -> list[Family]:
    program = settings.build / "bench" / "first_call"
    heading = "First call at 4096³, with an empty cache"
    family = Family("first-call", "Start-up", partial(measure, program), [], [program], "ms", heading)
    return [family] if settings.on_gpu else []
