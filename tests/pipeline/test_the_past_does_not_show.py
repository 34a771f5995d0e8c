"""However the same conversations arrive, the warehouse ends as one clean ingest would leave it."""

import random
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from support.user import contents
from upturn.labels import LABELS

WORDS = ["late", "order", "sorry", "thanks", "again", "parcel", "today", "why", "great", "help"]
HEADERS = {
    "numbered": "conversation_id,turn,speaker,sentiment,text",
    "timed": "conversation_id,created_at,speaker,sentiment,text",
    "posts": "tweet_id,in_response_to_tweet_id,author_id,sentiment,text",
}
DERIVED = ["turns", "turn_sentiment", "transitions", "transition_matrix", "pt_dialogues", "rejects"]
IDS = ["dialogue_id", "turn_key", "to_turn_key"]


def conversations(rng):
    """Each kind's rows, with its conversations interleaved as in a log."""
    rows = {kind: [] for kind in HEADERS}
    for kind, number in ((kind, number) for kind in HEADERS for number in range(12)):
        start, ids = rng.randrange(600), []
        for turn in range(rng.randint(2, 7)):
            second = start + 60 * turn
            ids.append(str(10**9 + 1000 * second + number))
            place = {
                "numbered": f"numbered-{number:03},{turn}",
                "timed": f"timed-{number:03},{(datetime(2027, 1, 1, 23, 55) + timedelta(seconds=second)).isoformat()}",
                "posts": f"{ids[-1]},{rng.choice(ids[-3:-1]) if turn else ''}",
            }[kind]
            text = f"{kind} {number} turn {turn} {' '.join(rng.sample(WORDS, 3))}"
            rows[kind].append((second, f"{place},{kind[0]}{number}{'ab'[turn % 2]},{rng.choice(LABELS)},{text}"))
    return {kind: [row for _, row in sorted(timed)] for kind, timed in rows.items()}


def as_file(kind, rows):
    return "".join(f"{row}\n" for row in [HEADERS[kind], *rows])


def spoilt(kind, rows, rng):
    rows = [
        rng.choice([f"{row}, and more", row.rpartition(",")[0] + ",", "%%%"]) if rng.random() < 0.12 else row
        for row in rows
    ]
    whole = as_file(kind, rows)
    return whole[: rng.randrange(len(whole) // 2, len(whole))] if rng.random() < 0.6 else whole


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.slow if seed else pytest.mark.faults) for seed in range(5)]
)
def test_cut_reordered_truncated_corrupted_and_repeated(user, seed):
    rng = random.Random(seed)
    final, nights = conversations(rng), [{}, {}, {}]
    for kind, rows in final.items():
        cuts = [0, *sorted(rng.sample(range(5, len(rows) - 5), 3)), len(rows)]
        for part, (start, stop) in enumerate(pairwise(cuts)):
            piece, name = rows[start:stop], f"in/{kind}-{part}.csv"
            first, second = sorted(rng.sample(range(3), 2))
            if rng.random() < 0.6:
                nights[first][name] = spoilt(kind, piece, rng)
            nights[second][name] = as_file(kind, rng.sample(piece, len(piece)) if rng.random() < 0.3 else piece)
        nights[rng.randrange(3)][f"in/{kind}-again.csv"] = as_file(
            kind, rows[(at := rng.randrange(len(rows))) : at + 9]
        )

    lenient, doomed = {"ingest__max_reject_share": 1}, []
    for number, night in enumerate(nights):
        for name, text in night.items():
            user.write(name, text)
        if night:
            user.run("ingest", user.folder / "in", **lenient)
        if number == 1:
            whole = [turn for turn in user.rows("turns") if turn["text"].count(" ") == 6]
            doomed = [
                rng.choice(sorted({turn["original_id"] for turn in whole if turn["text"].startswith(kind)}))
                for kind in ("numbered", "timed")
                if any(kind in name for name in nights[0] | nights[1])
            ]
            user.run("forget", "--source=in", *(f"--dialogue={name}" for name in doomed))
            user.run("run", sentiment__vote="given")
    user.run("run", sentiment__vote="given")
    # A dialogue keeps the id that it first had, which may be that of a later part.
    patched = user.dialogues(), contents(user.warehouse, DERIVED, without=[*IDS, "origin"])

    user.warehouse = user.folder / "clean warehouse"
    for kind, rows in final.items():
        user.write(f"clean/{kind}.csv", as_file(kind, [row for row in rows if row.partition(",")[0] not in doomed]))
    user.run("run", user.folder / "clean", "--source=in", sentiment__vote="given")
    assert patched[0] == user.dialogues()
    assert patched[1] == contents(user.warehouse, DERIVED, without=[*IDS, "origin"])
