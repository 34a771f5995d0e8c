"""The geometry of a transition diagram: three moods on a triangle, and an arrow for each transition."""

import cmath
import math
from collections.abc import Mapping
from typing import NamedTuple

# Points are complex numbers, with y pointing down as in SVG.
NODES = {"negative": 90 + 228j, "neutral": 190 + 94j, "positive": 290 + 228j}
RADIUS = 34
_CENTRE = sum(NODES.values()) / 3
# As in the paper's Figure 1, rarer transitions are grey.
_COMMON = 0.1


class Arrow(NamedTuple):
    path: str
    width: float
    tone: str
    text: str
    at: complex
    title: str


def arrows(probabilities: Mapping[tuple[str, str], float | None]) -> list[Arrow]:
    found = []
    for (start, end), probability in sorted(probabilities.items()):
        if probability:
            path, at = _loop(NODES[start]) if start == end else _arc(NODES[start], NODES[end])
            rises = list(NODES).index(end) > list(NODES).index(start)
            tone = "rare" if probability <= _COMMON else "rise" if rises else "common"
            title = f"{start} to {end}: {probability:.1%}"
            found.append(Arrow(path, round(1 + 6 * probability, 1), tone, f"{probability:.0%}", at, title))
    return found


def _arc(start: complex, end: complex) -> tuple[str, complex]:
    along = (end - start) / abs(end - start)
    middle, side = (start + end) / 2, along * -1j
    tail, head = start + RADIUS * along * _turn(-20), end - (RADIUS + 10) * along * _turn(17)
    return f"M{_xy(tail)} Q{_xy(middle + 24 * side)} {_xy(head)}", middle + 18 * side


def _loop(node: complex) -> tuple[str, complex]:
    out = (node - _CENTRE) / abs(node - _CENTRE)
    points = [
        node + distance * out * _turn(angle)
        for distance, angle in ((RADIUS, -28), (84, -26), (84, 26), (RADIUS + 10, 26))
    ]
    return f"M{_xy(points[0])} C{' '.join(map(_xy, points[1:]))}", node + 74 * out


def _turn(degrees: float) -> complex:
    return cmath.rect(1, math.radians(degrees))


def _xy(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
