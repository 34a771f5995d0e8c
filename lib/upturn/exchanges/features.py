"""What the judge knows of something that someone said: the encoder's vector, and what the encoder cannot see."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from upturn.labels import LABELS
from upturn.sentiment.mapper import BUNDLED_TABLE, read_table
from upturn.sentiment.model_input import split_turn
from upturn.text.emojis import fold

Floats = NDArray[np.float32]

# A stored vector has the three probabilities, then numbers tuned for mood, then numbers that tell what it is about.
MOOD, MEANING = 64, 48
VECTOR = len(LABELS) + MOOD + MEANING
# These have a feature each. Any other emoji counts by its label in the bundled table.
_EMOJI = "😂😭😊❤😍🙄😩💕😘🤔🙏👍💀😉😁🙃😔😢😡🙌😅💖🙂👀🤣😒😞💙🔥☺🤗💔"
SURFACE = len(_EMOJI) + len(LABELS) + 4
WIDTH = VECTOR + SURFACE
MEANING_COLUMNS = slice(VECTOR - MEANING, VECTOR)
MOOD_COLUMNS = np.delete(np.arange(WIDTH), MEANING_COLUMNS)


def features(texts: Sequence[str], vectors: Sequence[bytes | None]) -> Floats:
    """Of one speaker's consecutive turns. A turn with no words has no vector, and a longer one counts for more."""
    row = np.zeros(WIDTH, np.float32)
    if read := [(len(text) + 20, vector) for text, vector in zip(texts, vectors, strict=True) if vector]:
        total = sum(weight for weight, _ in read)
        for weight, vector in read:
            row[:VECTOR] += np.frombuffer(vector, np.float16) * np.float32(weight / total)
    row[VECTOR:] = surface(" ".join(texts))
    return row


def surface(text: str) -> Floats:
    """Emoji, capitals and length."""
    row = np.zeros(SURFACE, np.float32)
    emojis, words = split_turn(text)
    for symbol in emojis:
        row[_emoji_columns().get(fold(symbol), [])] = 1
    row[-3:] = not words, 2 * sum(map(str.isupper, words)) / (len(words) + 5), np.log1p(min(len(words), 400)) / 3 - 1
    return 2 * row


@cache
def _emoji_columns() -> dict[str, list[int]]:
    return {
        symbol: [
            *([_EMOJI.index(symbol)] if symbol in set(_EMOJI) else []),
            len(_EMOJI) + (len(LABELS) if is_split else LABELS.index(label)),
        ]
        for symbol, (label, is_split) in read_table(BUNDLED_TABLE).items()
    }
