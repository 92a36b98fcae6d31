"""Draws a table as an SVG chart: one bar for each row's ratio, on a log scale."""

from __future__ import annotations

import math
from html import escape
from statistics import geometric_mean

from .report import TableResult, ratios_by_row
from .rows import AGAINST_PEERS

WIDTH, LEFT, RIGHT, TOP, PITCH = 720, 220, 50, 64, 15
STYLE = """
text{font:11px sans-serif;fill:#1f2328}.title{font-size:14px;font-weight:600}.name{text-anchor:end}
.tick{text-anchor:middle}line{stroke:#d1d9e0}.par{stroke:#59636e}.ahead{fill:#0969da}.behind{fill:#d1570f}
""".replace("\n", "")


def draw(table: TableResult) -> str:
    """Written by hand: a plotting library's SVG of the same chart is ten times the size."""
    ratios = ratios_by_row(table, AGAINST_PEERS.heading)
    lowest = math.floor(math.log2(min(0.5, *ratios.values())))
    highest = math.ceil(math.log2(max(2, *ratios.values())))
    bottom = TOP + PITCH * len(ratios)

    def position(ratio: float) -> int:
        return round(LEFT + (math.log2(ratio) - lowest) / (highest - lowest) * (WIDTH - LEFT - RIGHT))

    mean = geometric_mean(ratios.values())
    title = f"Speed of torch7rs against the fastest peer on each row (geometric mean {mean:.2f})"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}" width="{WIDTH}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text class="title" x="16" y="26">{title}</text>',
    ]
    for power in range(lowest, highest + 1):
        x, kind = position(2**power), ' class="par"' if power == 0 else ""
        parts.append(f'<line{kind} x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{bottom}"/>')
        parts.append(f'<text class="tick" x="{x}" y="{TOP - 10}">{2**power:g}&#215;</text>')
    for index, (name, ratio) in enumerate(ratios.items()):
        y, kind = TOP + PITCH * index, "ahead" if ratio >= 1 else "behind"
        start, end = sorted([position(1), position(ratio)])
        parts.append(
            f'<text class="name" x="{LEFT - 8}" y="{y + 10}">{escape(name)}</text>'
            f'<rect class="{kind}" x="{start}" y="{y + 1}" width="{max(1, end - start)}" height="{PITCH - 4}"/>'
            f'<text x="{end + 4}" y="{y + 10}">{ratio:.2f}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])
