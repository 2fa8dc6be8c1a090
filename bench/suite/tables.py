"""Results as Markdown tables."""

from collections.abc import Iterable
from statistics import mode

from suite.family import Row
from suite.results import Measurement, Results


def _table(headings: list[str], rows: list[list[str]], text_columns: Iterable[str] = ()) -> str:
    """Leaves out the columns that are empty throughout."""
    kept = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    rules = ["---" if index == 0 or headings[index] in text_columns else "--:" for index in kept]
    lines = [
        "| " + " | ".join(cells[index].replace("|", "\\|") for index in kept) + " |" for cells in [headings, *rows]
    ]
    return "\n".join([lines[0], "|" + "|".join(rules) + "|", *lines[1:]])


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def _cells(row: Row, unit: str, with_notes: bool) -> dict[str, str]:
    times = row.others | row.peers | {f"{name} (estimate)": time for name, time in row.estimates.items()}
    return {
        f"Stiletto, {unit}": _number(row.ours) or "failed",
        **{f"{name}, {unit}": _number(time) for name, time in times.items()},
        "Speed-up": _number(row.speedup()),
        "With the estimate": _number(row.speedup(with_estimates=True) if row.estimates else None),
        "Of limit": _percent(row.of_limit),
        "Note": row.note if with_notes or row.ours is None else "",
    }


def case_table(measurements: list[Measurement], with_notes: bool = False) -> str:
    """The cases of one family or of several, and then their headline figures."""
    rows = [(row.case, _cells(row, each.unit, with_notes)) for each in measurements for row in each.rows]
    columns = list(dict.fromkeys(heading for _, cells in rows for heading in cells))
    last = [heading for heading in ["Speed-up", "With the estimate", "Of limit", "Note"] if heading in columns]
    columns = [heading for heading in columns if heading not in last] + last
    body = [[case, *(cells.get(heading, "") for heading in columns)] for case, cells in rows]
    parts = [_table([measurements[0].case_heading, *columns], body, ["Note"])] if rows else []
    if figures := [[label, value] for each in measurements for label, value in each.figures.items()]:
        parts.append(_table(["Measure", "Result"], figures))
    return "\n\n".join(parts)


def summary_table(results: Results) -> str:
    """A line for each family that has a peer, and then where and when they were measured."""

    def occasion(each: Measurement) -> str:
        return f"{each.card} on {each.date}"

    usual = mode(map(occasion, results.values())) if results else ""
    rows = [
        [
            each.title,
            str(summary.cases) if summary.compared == summary.cases else f"{summary.compared} of {summary.cases}",
            _number(summary.speedup),
            _number(summary.with_estimates),
            _number(summary.worst),
            _percent(summary.of_limit),
            occasion(each) if occasion(each) != usual else "",
        ]
        for each in results.values()
        if (summary := each.summary).compared
    ]
    headings = ["Family", "Cases", "Speed-up", "With estimated peers", "Worst", "Of limit", "Measured"]
    parts = [_table(headings, rows, ["Measured"])] if rows else []
    unless = ", unless stated" if any(row[-1] for row in rows) else ""
    return "\n\n".join(parts + [f"Measured with{unless}: {usual}."] * bool(usual))
