"""Draws the README's chart, docs/headlines.svg, from the figures in headlines.json."""

import json
from html import escape
from pathlib import Path
from typing import TypedDict

FIGURES = Path(__file__).resolve().with_name("headlines.json")
CHART = FIGURES.parent.parent / "docs" / "headlines.svg"

WIDTH, MARGIN, BARS_LEFT, BARS_WIDTH, ROW = 860, 16, 400, 220, 24
INK, FAINT, AHEAD, BEHIND = "#1f2328", "#59636e", "#2b6cb0", "#c05621"


class Figure(TypedDict):
    target: str  # the row of the benchmark's table of targets that measures it
    group: str
    work: str
    peer: str
    seconds: float
    ratio: float  # the peer's time over ours
    cores: int


def read() -> list[Figure]:
    figures: list[Figure] = json.loads(FIGURES.read_text())
    return figures


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " " + style}>{escape(words)}</text>'


def draw(figures: list[Figure]) -> str:
    unit = BARS_WIDTH / max(1, *(it["ratio"] for it in figures))
    cores = " or ".join(map(str, sorted({it["cores"] for it in figures})))
    title = f"Best times on {cores} cores, and how many times as fast as the peer"
    bold, faint = 'font-weight="bold"', f'fill="{FAINT}"'
    parts = [text(MARGIN, 28, title, f'{bold} font-size="16"')]
    y, group = 36, ""
    for it in figures:
        if it["group"] != group:
            y, group = y + ROW + 6, it["group"]
            parts.append(text(MARGIN, y, group, bold))
        y += ROW
        digits = 3 if it["seconds"] < 1 else 2
        length = unit * it["ratio"]
        fill = f'fill="{AHEAD if it["ratio"] >= 1 else BEHIND}"'
        label = BARS_LEFT + max(length, unit) + 8
        parts += [
            text(MARGIN, y, it["work"]),
            text(BARS_LEFT - 12, y, f"{it['seconds']:.{digits}f} s", f'{faint} text-anchor="end"'),
            f'<rect x="{BARS_LEFT}" y="{y - 13}" width="{length:.1f}" height="17" {fill}/>',
            text(label, y, f"{it['ratio']:.2f}x", f"{bold} {fill}"),
            text(label + 62, y, it["peer"], faint),
        ]
    level, height = BARS_LEFT + unit, y + 48
    parts += [
        f'<path d="M{level:.1f} 70V{y + 14}" stroke="{INK}" stroke-dasharray="2 3"/>',
        text(level, y + 30, "level with the peer", f'{faint} text-anchor="middle"'),
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    background = f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
    return "\n".join([head, f"<title>{title}</title>", background, *parts, "</svg>\n"])


def update(times: dict[str, tuple[float, float]], cores: int) -> bool:
    """Takes our time and the peer's for each target that ran. Says if a headline was among them."""
    figures = read()
    measured = [it for it in figures if it["target"] in times]
    if not measured:
        return False
    for it in measured:
        ours, theirs = times[it["target"]]
        it["seconds"], it["ratio"], it["cores"] = round(ours, 3), round(theirs / ours, 2), cores
    FIGURES.write_text("[\n" + ",\n".join(map(json.dumps, figures)) + "\n]\n")
    CHART.write_text(draw(figures))
    return True


if __name__ == "__main__":
    CHART.write_text(draw(read()))
