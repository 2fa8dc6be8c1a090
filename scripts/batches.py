"""Sorts C++ sources into batches that can be compiled as one unit, and prints each batch on a line, with tabs.

A file joins a batch only if it mentions no name that another member keeps to itself, and the other way round. So the
members neither clash, nor shadow or overload each other's names. Usage: batches.py SOURCE...
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

# Larger batches save little more, and leave cores idle.
MAX_LINES = 2000

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
COMMENT_OR_TEXT = re.compile(r"""//.*|/\*(?s:.*?)\*/|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
UNQUALIFIED_NAME = re.compile(r"(?<![\w.])(?<!::)(?<!->)[A-Za-z_]\w*")
# These two rely on the format: only what is at namespace scope starts in the first column.
UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\} *// namespace$", re.MULTILINE | re.DOTALL)
DECLARED_NAME = re.compile(
    r"^(?!using |namespace |template )(?:(?:struct|class|enum class|enum) (\w+)|\S[^(={\n]*?[ &*](\w+)(?:[(\[{;]| =))",
    re.MULTILINE,
)


@dataclass
class Batch:
    paths: list[Path]
    lines: int
    mentioned: set[str]
    private: set[str]
    is_open: bool

    def takes(self, other: "Batch") -> bool:
        return (
            self.is_open
            and other.is_open
            and self.paths[0].parent == other.paths[0].parent
            and self.lines + other.lines <= MAX_LINES
            and self.private.isdisjoint(other.mentioned)
            and other.private.isdisjoint(self.mentioned)
        )

    def add(self, other: "Batch") -> None:
        self.paths += other.paths
        self.lines += other.lines
        self.mentioned |= other.mentioned
        self.private |= other.private


def batch_of(path: Path) -> Batch:
    text = path.read_text(encoding="utf-8")
    private_code = COMMENT_OR_TEXT.sub("", "".join(UNNAMED_NAMESPACE.findall(text)))
    private = {type_name or name for type_name, name in DECLARED_NAME.findall(private_code)}
    mentioned = set(UNQUALIFIED_NAME.findall(COMMENT_OR_TEXT.sub("", text)))
    includes_itself = "<hwy/foreach_target.h>" in text
    return Batch([path], text.count("\n"), mentioned, private, is_open=not includes_itself)


def headers_of(path: Path, found: set[Path]) -> set[Path]:
    for name in INCLUDE.findall(path.read_text(encoding="utf-8")):
        for header in (ROOT / folder / name for folder in ("src", "tests")):
            if header not in found and header.exists():
                found.add(header)
                headers_of(header, found)
    return found


def place_in_batch(path: Path) -> tuple[bool, bool, int]:
    """What a file is using holds for the rest of the unit, and clashes with the short names of device headers."""
    text = path.read_text(encoding="utf-8")
    device_headers = sum(header.suffix == ".cuh" for header in headers_of(path, set()))
    return "\nusing namespace " in text, "\nusing enum " in text, -device_headers


def main() -> None:
    batches: list[Batch] = []
    for name in sorted(sys.argv[1:]):
        single = batch_of(Path(name))
        if batch := next((batch for batch in batches if batch.takes(single)), None):
            batch.add(single)
        else:
            batches.append(single)
    for batch in batches:
        print(*sorted(batch.paths, key=place_in_batch), sep="\t")


if __name__ == "__main__":
    main()
