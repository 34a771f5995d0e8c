"""Kinds of reply: groups by meaning, fitted to a sample, and named by the phrases that set each apart."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from upturn.exchanges.features import MEANING_COLUMNS, Floats

# The driver holds a sample of this many replies. Executors then place all of them.
SAMPLE = 20_000
_REPLIES_FOR_EACH_KIND, _MOST_KINDS = 70, 30
_PHRASES = 3
# A phrase names a kind only if this share of its replies use it, or this many different ones.
_TYPICAL, _FEWEST_TEXTS = 0.1, 5
# A rarer phrase could be one person's own words.
_FEWEST_USES = 3


def fit_centres(replies: Floats) -> Floats:
    from sklearn.cluster import KMeans

    points = _directions(replies)
    count = min(
        max(len(points) // _REPLIES_FOR_EACH_KIND, 1),
        math.isqrt(len(points) // 2) or 1,
        _MOST_KINDS,
        len(np.unique(points, axis=0)),
    )
    return np.asarray(KMeans(count, n_init=4, random_state=0).fit(points).cluster_centers_, np.float32)


def nearest(replies: Floats, centres: Floats) -> NDArray[np.int32]:
    return np.asarray((_directions(replies) @ centres.T - (centres**2).sum(1) / 2).argmax(1), np.int32)


def _directions(replies: Floats) -> Floats:
    meaning = replies[:, MEANING_COLUMNS]
    return np.asarray(meaning / (np.linalg.norm(meaning, axis=1, keepdims=True) + 1e-6), np.float32)


def telling_phrases(texts: Sequence[str], kinds: Sequence[int]) -> dict[int, list[str]]:
    """The phrases that are common in each kind and rare outside it, with no word used twice."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    counter = CountVectorizer(analyzer=_phrases, binary=True, min_df=_FEWEST_USES, max_features=50_000)
    try:
        uses = counter.fit_transform(texts)
    except ValueError:
        # No phrase is used often enough.
        return {}
    names, total, found = counter.get_feature_names_out(), np.asarray(uses.sum(0))[0], {}
    says_something = np.array(
        [not set(re.split("[ ']", name)) <= ENGLISH_STOP_WORDS | {"s", "t", "m", "ll", "d", "ve"} for name in names]
    )
    length = np.array([name.count(" ") + 1 for name in names])
    for kind in set(kinds):
        inside = np.asarray(uses[np.equal(kinds, kind)].sum(0))[0]
        size = kinds.count(kind)
        surplus = inside / size - (total - inside) / max(len(kinds) - size, 1)
        distinct = list({text: place for place, text in enumerate(texts) if kinds[place] == kind}.values())
        is_typical = (inside >= max(_FEWEST_USES, _TYPICAL * size)) | (
            np.asarray(uses[distinct].sum(0))[0] >= _FEWEST_TEXTS
        )
        merit = surplus.clip(0) * length * says_something * is_typical
        chosen: list[str] = []
        for place in np.argsort(-merit, kind="stable")[:200]:
            if (
                merit[place]
                and len(chosen) < _PHRASES
                and not set(names[place].split()) & set(" ".join(chosen).split())
            ):
                chosen.append(str(names[place]))
        found[kind] = chosen
    return found


def _phrases(text: str) -> list[str]:
    clauses = re.split(r"[.!?,:;]|<\w+>|@user", text.casefold().replace("’", "'"))
    words = [re.findall(r"[^\W\d_]+(?:'\w+)?", clause) for clause in clauses]
    return [
        " ".join(each[start : start + size])
        for each in words
        for size in (1, 2, 3, 4)
        for start in range(len(each) - size + 1)
    ]
