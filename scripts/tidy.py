"""Runs clang-tidy on the given sources, with the flags and in the batches of build/. Usage: tidy.py LLVM SOURCE...

A batch hides a missing #include, and an unused using-declaration, so each of its members is also parsed alone.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shared_headers import ROOT, group_by_headers, shared_headers

FOLDER = ROOT / "build" / "lint"

COMMON_HEADERS = "algorithm array cmath complex map memory optional span string variant vector fmt/core.h".split()

# These look only at the main file.
USING_CHECKS = "--checks=-*,misc-unused-alias-decls,misc-unused-using-decls"
USING = re.compile(r"\busing (?!namespace |enum )[^=;]+;|\bnamespace \w+ =")


def read_build() -> tuple[list[list[Path]], dict[Path, list[str]]]:
    """The batches of build/, and the flags that each source would have alone."""
    batches = []
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text(encoding="utf-8")):
        words = shlex.split(entry["command"])
        includes = [word for word in words if re.fullmatch(r"-include.*\.cpp", word)]
        batch = [Path(name.removeprefix("-include")).resolve() for name in [*includes, entry["file"]]]
        batches.append(batch)
        # Warnings are the build's business.
        flags |= dict.fromkeys(batch, [word for word in words[1 : words.index("-o")] if word not in includes] + ["-w"])
    return batches, flags


def complaints_of(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return "" if result.returncode == 0 else result.stdout or f"{command[0]} ended with {result.returncode}\n"


class Linter:
    def __init__(self, llvm: str, flags: dict[Path, list[str]]) -> None:
        self.clang = f"clang++-{llvm}"
        self.clang_tidy = [f"clang-tidy-{llvm}", "--quiet"]
        self.flags = flags
        self.own_headers: dict[Path, list[str]] = {}
        self.product_headers = self.precompile("product", COMMON_HEADERS, ["-std=c++20"])
        self.test_headers = self.precompile("tests", [*COMMON_HEADERS, "gmock/gmock.h"], ["-std=c++20"])

    def precompile(self, name: str, headers: list[str], flags: list[str]) -> list[str]:
        """Returns the flags that include the headers."""
        source, output = FOLDER / f"{name}.h", FOLDER / f"{name}.pch"
        source.write_text("".join(f"#include <{header}>\n" for header in headers), encoding="utf-8")
        subprocess.run(
            [self.clang, *flags, "-fpch-instantiate-templates", "-xc++-header", source, "-o", output], check=True
        )
        return ["-include-pch", str(output), "-Xclang", "-fno-validate-pch"]

    def precompile_for(self, number: int, group: list[Path]) -> None:
        including = self.precompile(f"group{number}", sorted(shared_headers(group)), self.flags[group[0]])
        self.own_headers |= dict.fromkeys(group, including)

    def check_together(self, batch: list[Path]) -> str:
        unit = first = batch[0]
        flags = self.test_headers if first.is_relative_to(ROOT / "tests") else self.product_headers
        if first not in self.flags:  # clang-tidy borrows a neighbour's.
            return complaints_of(*self.clang_tidy, "-p", FOLDER, unit, *(f"--extra-arg={flag}" for flag in flags))
        if len(batch) > 1:
            unit = FOLDER / "-".join(first.relative_to(ROOT).parts)
            lines = (f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n' for source in batch)
            unit.write_text("".join(lines), encoding="utf-8")
        return complaints_of(*self.clang_tidy, unit, "--", *self.flags[first], *flags)

    def check_alone(self, source: Path, is_first: bool) -> str:
        flags = self.flags[source] + self.own_headers.get(source, [])
        if USING.search(source.read_text(encoding="utf-8")):
            return complaints_of(*self.clang_tidy, USING_CHECKS, source, "--", *flags)
        # The build compiles the first member before any other has included anything.
        return "" if is_first else complaints_of(self.clang, "-fsyntax-only", source, *flags)

    def passes(self, batch: list[Path]) -> bool:
        complaints = self.check_together(batch)
        if len(batch) > 1:
            if "[clang-diagnostic-error]" in complaints:  # Perhaps the members do not get along.
                complaints = "".join(self.check_together([source]) for source in batch)
            complaints += "".join(self.check_alone(source, source == batch[0]) for source in batch)
        print(complaints, end="", flush=True)
        return not complaints


def main() -> int:
    sources = {Path(name).resolve() for name in sys.argv[2:]}
    built, flags = read_build()
    FOLDER.mkdir(exist_ok=True)
    commands = [
        {"directory": str(ROOT), "file": str(path), "arguments": ["c++", *flags[path], str(path)]} for path in flags
    ]
    (FOLDER / "compile_commands.json").write_text(json.dumps(commands), encoding="utf-8")

    batches = [members for batch in built if (members := [path for path in batch if path in sources])]
    batches += [[source] for source in sorted(sources.difference(flags))]
    batches.sort(key=len, reverse=True)
    groups = group_by_headers([source for batch in batches if len(batch) > 1 for source in batch])

    linter = Linter(sys.argv[1], flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(linter.precompile_for, range(len(groups)), groups))
        verdicts = list(pool.map(linter.passes, batches))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
