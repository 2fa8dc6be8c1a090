"""The speed-ups as SVG charts: a bar for each family's geometric mean, and a dot for each of its cases."""

import math
from dataclasses import dataclass
from xml.sax.saxutils import escape

from suite.results import Results

# The README's families, with their peers.
HEADLINES = {
    "blockwise-4096": "Blockwise FP8, M=4096, over cuBLAS",
    "blockwise-16": "Blockwise FP8, M=16, over cuBLAS",
    "bf16-4096": "BF16, large, over cuBLAS",
    "unaligned": "BF16, unaligned, over cuBLAS",
    "epilogues": "Fused epilogues, over PyTorch and cuBLASLt",
    "grouped-skewed": "Skewed experts, over torch._grouped_mm",
    "int4-few": "INT4 weights, few rows, over cuBLAS in BF16",
    "sparse": "2:4 sparse BF16, over cuSPARSELt",
    "conv-forward": "ResNet-50's convolutions, over cuDNN",
    "llama-fp8": "Llama layer in FP8, over torch.compile in BF16",
}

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


@dataclass
class Bar:
    title: str
    mean: float
    cases: list[float | None]
    mark: str = ""


def chart(results: Results) -> str:
    bars = [
        Bar(each.title, mean, [row.speedup(with_estimates=True) for row in each.rows], "*" if estimated else "")
        for each in results.values()
        if (mean := (estimated := each.summary.with_estimates) or each.summary.speedup)
    ]
    caption = "Speed-up over the best peer. Bars are geometric means, and dots are cases; * includes an estimated peer."
    return _drawing(caption, bars)


def headline_chart(results: Results) -> str:
    bars = [
        Bar(title, mean, [row.speedup() for row in results[name].rows])
        for name, title in HEADLINES.items()
        if name in results and (mean := results[name].summary.speedup)
    ]
    return _drawing("Speed-up on an H100, untuned. Bars are geometric means, and dots are cases.", bars)


def _drawing(caption: str, bars: list[Bar]) -> str:
    bottom = TOP + LINE * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" width="{WIDTH}">',
        STYLE,
        f'<rect class="page" width="{WIDTH}" height="{bottom + 12}"/>',
        _text(WIDTH / 2, 20, "middle", caption),
    ]
    for tick in TICKS:
        x = _place(tick)
        parts.append(f'<line class="{"par" if tick == 1 else "grid"}" x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}"/>')
        parts.append(_text(x, TOP - 6, "middle", f"{tick}×"))
    for index, bar in enumerate(bars):
        y = TOP + LINE * index + LINE // 2
        start, end = sorted([_place(1), _place(bar.mean)])
        parts.append(_text(LEFT - 10, y + 4, "end", bar.title))
        parts.append(f'<rect class="bar" x="{start}" y="{y - 8}" width="{end - start:.1f}" height="16"/>')
        parts += [f'<circle class="case" cx="{_place(case)}" cy="{y}" r="2.5"/>' for case in bar.cases if case]
        parts.append(_text(RIGHT + 10, y + 4, "start", f"{bar.mean:.2f}×{bar.mark}"))
    return "\n".join([*parts, "</svg>\n"])
