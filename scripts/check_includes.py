"""Checks that includes point one way: a folder of src/ uses only the public headers and the folders before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# From the bottom up, as an #include spells them. The first is include/stiletto/, and the others are in src/.
LAYERS = """stiletto runtime numeric tensor quantize files epilogue problem reference prepare convolution cpu gpu
library peers profiler cli""".split()

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def violations(path: Path, layer: str) -> Iterator[str]:
    name = path.relative_to(ROOT)
    if layer not in LAYERS:
        yield f"{name}: '{layer}' is not a layer; give it a place in {Path(__file__).name}"
        return
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        bracket, header = match.groups()
        folder = header.split("/")[0]
        is_ours = bracket == '"' or ("/" in header and folder in LAYERS)
        if is_ours and (folder not in allowed or ".." in header):
            yield f"{name}:{number}: includes {header}, but may include only from {', '.join(allowed)}"


def main() -> int:
    found = [
        violation
        for top in (ROOT / "include", ROOT / "src")
        for path in sorted(top.rglob("*"))
        if path.suffix in {".cpp", ".h", ".cuh"}
        for violation in violations(path, layer=path.relative_to(top).parts[0])
    ]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
