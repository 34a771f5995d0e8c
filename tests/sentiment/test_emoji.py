import emoji
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.text.emojis import fold, split_emoji

PIECES = st.one_of(st.sampled_from(sorted(emoji.EMOJI_DATA)), st.sampled_from("a1#* é\u200d\ufe0f\u20e3🏽🇺"))


def choose(text, **settings):
    return EmojiMapper.from_settings(Sentiment(**settings)).choose(split_emoji(text)[0])


@given(st.lists(PIECES, max_size=8).map("".join))
def test_the_fast_search_finds_what_the_emoji_package_does(text):
    assert split_emoji(text)[0] == [match["emoji"] for match in emoji.emoji_list(text)]


def test_the_table_covers_every_emoji():
    table = EmojiMapper.from_settings(Sentiment(vote="strict")).labels
    assert {fold(symbol) for symbol in emoji.EMOJI_DATA} - {""} == set(table)
    assert None not in table.values()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("none", (None, None)),
        ("❤\ufe0f", ("❤", "positive")),
        ("😢 😊 😢", ("😢", "negative")),
        ("😢😊", ("😊", "positive")),
        ("😊😢😢😊😡", ("😊", "positive")),
        ("👍🏽👍🏿😡", ("👍", "positive")),
        ("🤦🏻\u200d♀\ufe0f🤦\u200d♂\ufe0f😊", ("🤦", "negative")),
        ("👨\u200d👩\u200d👧\u200d👦", ("👪", "neutral")),
        ("😂", ("😂", None)),
    ],
)
def test_the_most_frequent_emoji_decides_and_the_last_breaks_ties(text, expected):
    assert choose(text) == expected


def test_nothing_abstains_under_the_strict_vote():
    assert choose("😭", vote="strict") == ("😭", "negative")


def test_a_users_rows_go_over_the_bundled_ones(tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text("Emoji;Label\n😂;Positive\n", encoding="utf-8-sig")
    assert choose("😂", emoji_table=table) == ("😂", "positive")
    assert choose("😡", emoji_table=table) == ("😡", "negative")
    table.write_text("emoji,label\n😂,funny\n")
    with pytest.raises(UpturnError, match="line 2"):
        choose("😂", emoji_table=table)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("so😀good 1\ufe0f\u20e3", "so good"),
        ("@sam see https://x.test/a or a@b.test", "@user see or a@b.test"),
        ("@sam 😍!!", ""),
        (":(", ":("),
    ],
)
def test_the_classifier_sees_words_alone(text, words):
    assert split_turn(text)[1] == words
