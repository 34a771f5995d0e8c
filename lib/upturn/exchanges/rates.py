"""How often each kind of reply goes with a rise or a fall, set against other replies to the same starting moods."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

# A smaller group is shown, but not ranked.
FEWEST_TO_RANK = 30
# The starting mood: one of four bands of the classifier's score, and one of three of the usual chance of a rise.
START_MOOD = """3 * size(filter(array(-0.75, -0.25, 0.4), edge -> start_valence >= edge))
                + size(filter(array(0.08, 0.18), edge -> usual_rise >= edge))"""
_FALSE_CLAIMS = 0.05


def wilson(count: float, total: int, z: float = 1.96) -> tuple[float, float]:
    """The interval of a share: at 95%, by default."""
    middle, spread = count + z * z / 2, z * math.sqrt(count * (total - count) / total + z * z / 4)
    return (middle - spread) / (total + z * z), (middle + spread) / (total + z * z)


def kind_rates(cells: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """From `exchanges`, `rise` and `fall` counts for each `kind` and starting `mood`.

    A kind's rate is the corpus's, plus how far the kind is above what its own starting moods would lead one to expect.
    If 40% of its exchanges rose where 30% were expected, and the corpus's rate is 12%, its rate is 22%.
    """
    by_mood: dict[int, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        by_mood[cell["mood"]].update({name: cell[name] for name in ("exchanges", "rise", "fall")})
    everything = sum(by_mood.values(), Counter[str]())
    kinds = sorted({cell["kind"] for cell in cells})
    # Among many kinds, some would stand out by chance, so the bar for a claim rises with their number.
    strict = NormalDist().inv_cdf(1 - _FALSE_CLAIMS / (4 * max(len(kinds), 1)))
    rows = []
    for kind in kinds:
        own = [cell for cell in cells if cell["kind"] == kind]
        total = sum(cell["exchanges"] for cell in own)
        row: dict[str, Any] = {"kind": kind, "exchanges": total}
        stands_out = {}
        for outcome in ("rise", "fall"):
            count = sum(cell[outcome] for cell in own)
            expected = (
                sum(
                    cell["exchanges"] * by_mood[cell["mood"]][outcome] / by_mood[cell["mood"]]["exchanges"]
                    for cell in own
                )
                / total
            )
            shift = everything[outcome] / everything["exchanges"] - expected
            shares = zip(("rate", "low", "high"), (count / total, *wilson(count, total)), strict=True)
            row |= {f"{outcome}_{name}": min(max(share + shift, 0), 1) for name, share in shares} | {
                f"{outcome}s": count
            }
            low, high = (
                wilson(count - 0.5, total, strict)[0] if count else 0,
                wilson(count + 0.5, total, strict)[1] if count < total else 1,
            )
            stands_out[outcome] = (low > expected) - (high < expected)
        lean = stands_out["rise"] - stands_out["fall"]
        verdict = "too few" if total < FEWEST_TO_RANK else "better" if lean > 0 else "worse" if lean < 0 else "unclear"
        rows.append(row | {"verdict": verdict})
    return rows
