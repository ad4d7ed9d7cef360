"""Drawing boxes and the lines between them as SVG, in rows from inputs down to outputs."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence
from html import escape

from tensorbrook.cli.dataflow import Box
from tensorbrook.cli.models import printable

_WIDTH, _HEIGHT, _ACROSS, _DOWN, _MARGIN = 190, 38, 230, 68, 60
_LETTERS = 28  # that fit in a box
_STYLE = (
    "text{font:10px monospace;text-anchor:middle;fill:#555}text.title{font:bold 11px monospace;fill:#111}"
    "path{fill:none;stroke:#888}rect{stroke:#555;fill:#fff}"
    ".input rect{fill:#dcefd9}.output rect{fill:#fde3cf}.variable rect{fill:#dde8f7}"
)


def svg(boxes: Sequence[Box]) -> str:
    """The drawing. Pointing at a box shows its whole name."""
    rows = _rows(boxes)
    places = [
        (_MARGIN + round(x * _ACROSS), _MARGIN + row * _DOWN)
        for x, row in zip(_columns(boxes, rows), rows, strict=True)
    ]
    width = max((x for x, _ in places), default=0) + _ACROSS + _MARGIN
    height = max((y for _, y in places), default=0) + _HEIGHT + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="background:#fff">',
        f"<style>{_STYLE}</style>",
        *(_line(places[source], place) for box, place in zip(boxes, places, strict=True) for source in box.sources),
        *map(_box, boxes, places),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _rows(boxes: Sequence[Box]) -> list[int]:
    """Each box is below its sources, and then as near as it can be to what uses it."""
    rows: list[int] = []
    for box in boxes:
        rows.append(max((rows[source] + 1 for source in box.sources), default=0))
    first_use: dict[int, int] = {}
    for at in reversed(range(len(boxes))):
        rows[at] = first_use.get(at, rows[at] + 1) - 1
        first_use.update((source, min(first_use.get(source, rows[at]), rows[at])) for source in boxes[at].sources)
    return rows


def _columns(boxes: Sequence[Box], rows: list[int]) -> list[float]:
    """From the bottom up, each box goes above what uses it, or as little to the right of that as there is room for."""
    by_row, uses = defaultdict[int, list[int]](list), defaultdict[int, list[float]](list)
    for at, row in enumerate(rows):
        by_row[row].append(at)
    columns = [0.0] * len(boxes)
    for row in sorted(by_row, reverse=True):
        wishes = {at: statistics.median_low(uses[at] or [0.0]) for at in by_row[row]}
        free = 0.0
        for _, _, at in sorted(
            (wish, not boxes[at].sources and boxes[at].role != "input", at) for at, wish in wishes.items()
        ):
            columns[at] = max(wishes[at], free)
            free = columns[at] + 1
            for source in boxes[at].sources:
                uses[source].append(columns[at])
    return columns


def _line(start: tuple[int, int], end: tuple[int, int]) -> str:
    (x0, y0), (x1, y1) = start, end
    if x0 == x1 and y1 - y0 > _DOWN:  # it passes beside the boxes between
        out, y0, y1 = x0 - min(20 + (y1 - y0) // _DOWN * 3, _MARGIN), y0 + _HEIGHT // 2, y1 + _HEIGHT // 2
        return f'<path d="M{x0},{y0}C{out},{y0} {out},{y1} {x1},{y1}"/>'
    x0, x1, y0 = x0 + _WIDTH // 2, x1 + _WIDTH // 2, y0 + _HEIGHT
    return f'<path d="M{x0},{y0}C{x0},{y1} {x1},{y0} {x1},{y1}"/>'


def _box(box: Box, place: tuple[int, int]) -> str:
    title, name = (escape(_shortened(printable(text))) for text in (box.title, box.name))
    return (
        f'<g class="{box.role}" transform="translate{place}"><title>{escape(printable(box.name))}</title>'
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="5"/>'
        f'<text class="title" x="{_WIDTH // 2}" y="16">{title}</text><text x="{_WIDTH // 2}" y="30">{name}</text></g>'
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _LETTERS else f"…{text[1 - _LETTERS :]}"
