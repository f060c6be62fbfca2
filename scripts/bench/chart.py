# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The overhead page's chart: a panel of bars for each headline workload."""

import math
from html import escape

from figures import Results, number
from sections import HEADLINES, NAMES

PANEL_WIDTH, PANEL_HEIGHT = 400, 180
LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT = 90, 240, 22
TOP = 44
OURS, OTHERS = "#1f6feb", "#9aa4ae"


def panel(title: str, bars: dict[str, float]) -> list[str]:
    shapes = [f'<text x="12" y="16" font-weight="bold">{escape(title)}</text>']
    for row, (name, value) in enumerate(sorted(bars.items(), key=lambda bar: bar[1])):
        y = 28 + row * ROW_HEIGHT
        width = max(1, round(LONGEST_BAR * value / max(bars.values())))
        shapes += [f'<text x="{LABEL_WIDTH - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
                   f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width}" height="16" '
                   f'fill="{OURS if name == "wisp" else OTHERS}"/>',
                   f'<text x="{LABEL_WIDTH + width + 6}" y="{y + 13}">{number(value)}</text>']
    return shapes


def draw(results: Results, kernel: str) -> str:
    title = f"Instructions added to a hit, Linux {kernel}. Shorter is better."
    lines = ["<!-- SPDX-License-Identifier: GPL-2.0-only OR MIT -->",
             f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL_WIDTH}" '
             f'height="{TOP + 2 * PANEL_HEIGHT}" font-family="sans-serif" font-size="13">',
             f"<title>{title}</title>", '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="12" y="26" font-size="16">{title}</text>']
    for index, (workload, heading, events, _) in enumerate(HEADLINES):
        costs = {name: events * results.get(f"costs-{kernel}", workload, tracer)
                 for tracer, name in NAMES.items()}
        x, y = index % 2 * PANEL_WIDTH, TOP + index // 2 * PANEL_HEIGHT
        lines += [f'<g transform="translate({x} {y})">',
                  *panel(heading, {name: cost for name, cost in costs.items()
                                   if not math.isnan(cost)}), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
