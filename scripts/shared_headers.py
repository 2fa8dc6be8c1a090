"""Finds groups of sources that can share a precompiled header, in which none sees a header that it does not include."""

import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Times are in units of what an ordinary header takes to parse.
HEAVY_HEADERS = {"gtest/gtest.h": 60, "gmock/gmock.h": 15, "nanobind/nanobind.h": 10} | dict.fromkeys(
    "algorithm complex filesystem fmt/core.h functional memory random string".split(), 10
)
TIME_TO_PRECOMPILE = 50

INCLUDE = re.compile(r'^#include ["<]([^">]+)', re.MULTILINE)
CONDITION_OR_MACRO = re.compile(r"^#(?:if|define|undef)", re.MULTILINE)


@cache
def headers_of(path: Path) -> frozenset[str]:
    """Those that the file includes whatever the macros, directly or through the project's headers."""
    found: set[str] = set()
    for name in INCLUDE.findall(CONDITION_OR_MACRO.split(path.read_text(encoding="utf-8"))[0]):
        places = (folder / name for folder in (path.parent, ROOT / "include", ROOT / "src", ROOT / "tests"))
        ours = next(filter(Path.is_file, places), None)
        found |= {str(ours), *headers_of(ours)} if ours else {name}
    return frozenset(found | {"gtest/gtest.h"} if "gmock/gmock.h" in found else found)


def shared_headers(sources: list[Path]) -> frozenset[str]:
    return frozenset.intersection(*map(headers_of, sources))


def time_saved(group: list[Path]) -> int:
    time_to_parse = sum(HEAVY_HEADERS.get(header, 1) for header in shared_headers(group))
    return max(0, (len(group) - 1) * time_to_parse - TIME_TO_PRECOMPILE)


def group_by_headers(sources: list[Path]) -> list[list[Path]]:
    """Splits the sources by whether they include some header, while that saves time. Drops groups that save none."""
    if not sources:
        return []
    best = [sources]
    for header in sorted(frozenset.union(*map(headers_of, sources)) - shared_headers(sources)):
        halves = [[path for path in sources if (header in headers_of(path)) == side] for side in (True, False)]
        best = max(best, halves, key=lambda groups: sum(map(time_saved, groups)))
    if len(best) == 1:
        return best if time_saved(sources) > 0 else []
    return group_by_headers(best[0]) + group_by_headers(best[1])
