"""Finding emoji, against `emoji.emoji_list` on each text."""

import emoji

from corpora import distinct_texts
from measuring import rates, seconds
from upturn.text import emojis


def peer(texts):
    return [[match["emoji"] for match in emoji.emoji_list(text)] for text in texts]


def ours(texts):
    emojis._split_run.cache_clear()
    return [emojis.split_emoji(text)[0] for text in texts]


def emoji_speed(setup):
    for count in (1000, setup.size(60_000)):
        texts = distinct_texts(setup.lines, count)
        different = sum(a != b for a, b in zip(peer(texts), ours(texts), strict=True))
        times = setup.medians(*(lambda find=find, texts=texts: seconds(find, texts) for find in (peer, ours)))
        yield rates(f"Finding emoji, {count:,} texts", count, "texts/s", *times, f"{different} different answers")
