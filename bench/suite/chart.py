"""The speed-ups as an SVG chart: a bar for each family's geometric mean, and a dot for each of its cases."""

import math
from xml.sax.saxutils import escape

from suite.results import Results

WIDTH, LEFT, RIGHT, TOP, LINE = 880, 330, 820, 56, 26
TICKS = [0.5, 0.75, 1, 1.5, 2, 3, 4, 8]
STYLE = """<style>
text { font: 13px sans-serif; fill: #1f2328 } .page { fill: #fff } .grid { stroke: #d1d9e0 } .par { stroke: #1f2328 }
.bar { fill: #8db9f2 } .case { fill: #0b3d82; fill-opacity: .6 }
</style>"""


def _place(speedup: float) -> float:
    """The scale is logarithmic, so that a loss looks as large as the same gain."""
    shown = min(max(speedup, TICKS[0]), TICKS[-1])
    return round(LEFT + (RIGHT - LEFT) * math.log(shown / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def chart(results: Results) -> str:
    families = [
        (each, mean) for each in results.values() if (mean := each.summary.with_estimates or each.summary.speedup)
    ]
    bottom = TOP + LINE * len(families)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" width="{WIDTH}">',
        STYLE,
        f'<rect class="page" width="{WIDTH}" height="{bottom + 12}"/>',
        _text(
            WIDTH / 2,
            20,
            "middle",
            "Speed-up over the best peer. Bars are geometric means, and dots are cases; * includes an estimated peer.",
        ),
    ]
    for tick in TICKS:
        x = _place(tick)
        parts.append(f'<line class="{"par" if tick == 1 else "grid"}" x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}"/>')
        parts.append(_text(x, TOP - 6, "middle", f"{tick}×"))
    for index, (each, mean) in enumerate(families):
        y = TOP + LINE * index + LINE // 2
        start, end = sorted([_place(1), _place(mean)])
        parts.append(_text(LEFT - 10, y + 4, "end", each.title))
        parts.append(f'<rect class="bar" x="{start}" y="{y - 8}" width="{end - start:.1f}" height="16"/>')
        for row in each.rows:
            if speedup := row.speedup(with_estimates=True):
                parts.append(f'<circle class="case" cx="{_place(speedup)}" cy="{y}" r="2.5"/>')
        parts.append(_text(RIGHT + 10, y + 4, "start", f"{mean:.2f}×" + ("*" if each.summary.with_estimates else "")))
    return "\n".join([*parts, "</svg>\n"])
