"""The results file: for each family, its last measurement with the date and the card."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from suite.family import Row

FORMAT_VERSION = 1  # Changes when a field is removed or changes its meaning.
COMMITTED = Path(__file__).resolve().parent.parent / "results.json"


@dataclass
class Summary:
    cases: int
    compared: int
    speedup: float | None  # The geometric mean, over the best peer that was run.
    with_estimates: float | None  # The same over all peers, if any was estimated.
    worst: float | None  # The least speed-up over all peers.
    of_limit: float | None


@dataclass
class Measurement:
    title: str
    date: str
    card: str
    unit: str
    case_heading: str
    summary: Summary
    figures: dict[str, str]
    rows: list[Row]


Results = dict[str, Measurement]


def summarise(rows: list[Row]) -> Summary:
    def mean(values: list[float]) -> float | None:
        return geometric_mean(values) if values else None

    measured = [speedup for row in rows if (speedup := row.speedup())]
    overall = [speedup for row in rows if (speedup := row.speedup(with_estimates=True))]
    return Summary(
        cases=len(rows),
        compared=len(overall),
        speedup=mean(measured),
        with_estimates=mean(overall) if any(row.estimates for row in rows) else None,
        worst=min(overall, default=None),
        of_limit=mean([row.of_limit for row in rows if row.of_limit]),
    )


def load(path: Path) -> Results:
    document = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(document, dict) or document.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"{path} is not a results file of format {FORMAT_VERSION}; name another file")
    return {
        name: Measurement(**each | {"summary": Summary(**each["summary"]), "rows": [Row(**r) for r in each["rows"]]})
        for name, each in document["families"].items()
    }


def _to_json(value: Any, depth: int = 0) -> str:
    """A row or a summary takes one line, so that a new measurement makes a diff that can be read."""
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if not isinstance(value, dict | list) or not value:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        brackets, parts = "[]", [_to_json(part, depth + 1) for part in value]
    else:
        brackets, parts = "{}", [f"{_to_json(key)}: {_to_json(part, depth + 1)}" for key, part in value.items()]
    if depth > 2 and isinstance(value, dict):
        return "{" + ", ".join(parts) + "}"
    indent = "\n" + "  " * depth
    return brackets[0] + ",".join(f"{indent}  {part}" for part in parts) + indent + brackets[1]


def merge_into(path: Path, results: Results) -> None:
    """Replaces these families, and keeps the file's others. The file changes in one step."""
    merged = (load(path) if path.exists() else {}) | results
    families = {name: asdict(each) for name, each in merged.items()}
    for row in (row for each in families.values() for row in each["rows"] if not row["facts"]):
        del row["facts"]  # Few rows have any.
    document = {"format_version": FORMAT_VERSION, "families": families}
    draft = path.with_name(path.name + ".draft")
    draft.write_text(_to_json(document) + "\n", encoding="utf-8")
    draft.replace(path)
