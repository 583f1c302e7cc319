"""Turns the JSON files of run.py into the tables and the chart of docs/performance.md."""

from __future__ import annotations

import argparse
import json
import math
from html import escape
from pathlib import Path
from statistics import geometric_mean

from table import Row

EITHER_XLA, NEW_XLA = ("baseline", "legacy"), ("baseline",)
COLOURS = {
    "loops": "#2a78d6",
    "fusion": "#1b9e77",
    "dense": "#d9730d",
    "batches": "#c2447a",
    "libraries": "#8560c7",
}
HEADINGS = ["Workload", "XLA ms", "Old XLA ms", "Wootz ms", "Run", "Wootz compile ms", "Compile", "Memory"]


def load(path: Path) -> list[Row]:
    return [Row(**row) for row in json.loads(path.read_text())["rows"]]


def ratios(row: Row) -> list[float]:
    return [row.ratio("run", EITHER_XLA), row.ratio("compile", NEW_XLA), row.ratio("peak_bytes", NEW_XLA)]


def markdown(rows: list[Row]) -> str:
    def milliseconds(row: Row, side: str, metric: str) -> str:
        return f"{float(f'{row.cost(side, metric) * 1e3:.3g}'):g}" if side in row.costs else ""

    lines = [HEADINGS, ["---", *["---:"] * (len(HEADINGS) - 1)]]
    for group in dict.fromkeys(row.group for row in rows):
        members = [row for row in rows if row.group == group]
        for row in members:
            run, compiling, memory = (f"{ratio:.2f}" for ratio in ratios(row))
            times = [milliseconds(row, side, "run") for side in ("baseline", "legacy", "subject")]
            lines.append([row.name, *times, run, milliseconds(row, "subject", "compile"), compiling, memory])
        run, compiling, memory = (f"**{geometric_mean(each):.2f}**" for each in zip(*map(ratios, members)))
        lines.append([f"**{group}**", "", "", "", run, "", compiling, memory])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def chart(rows: list[Row]) -> str:
    """A bar for each workload's speed-up, on a logarithmic axis from parity."""
    rows = sorted(rows, key=lambda row: (list(COLOURS).index(row.group), -ratios(row)[0]))
    parity, octave, top, pitch = 290, 72, 52, 15
    bottom = top + pitch * len(rows)

    def position(ratio: float) -> float:
        return round(parity + octave * math.log2(ratio), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    parts = [
        text(10, 20, "Run time of the faster XLA, divided by Wootz's", 'font-size="14" font-weight="bold"')
    ]
    for power in range(-1, 7):
        x, colour = position(2**power), "#ddd" if power else "#333"
        parts.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, top - 9, f"{2**power:g}", 'text-anchor="middle"'))
    for index, row in enumerate(rows):
        y, ratio, fill = top + pitch * index, ratios(row)[0], f'fill="{COLOURS[row.group]}"'
        left, right = sorted([parity, position(ratio)])
        if index == 0 or rows[index - 1].group != row.group:
            parts.append(text(10, y + 10, row.group, f'{fill} font-weight="bold"'))
        parts.append(text(parity - octave - 6, y + 10, row.name, 'text-anchor="end"'))
        parts.append(f'<rect x="{left}" y="{y + 1}" width="{right - left:.1f}" height="11" {fill}/>')
        parts.append(text(right + 4, y + 10, f"{ratio:.2f}"))
    frame = f'viewBox="0 0 780 {bottom + 10}" font-family="sans-serif" font-size="11"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files that run.py --json wrote")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG of all the workloads here")
    opts = parser.parse_args()

    suites = [load(path) for path in opts.results]
    rows = [row for suite in suites for row in suite]
    if missing := [row.name for row in rows if row.status != "ok"]:
        parser.error(f"no measurement of {', '.join(missing)}")
    print("\n\n".join(map(markdown, suites)))
    if opts.chart:
        opts.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
