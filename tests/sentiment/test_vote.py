import pytest

from upturn.sentiment.vote import vote


@pytest.mark.parametrize(
    ("mode", "model", "confident", "emoji", "expected"),
    [
        ("agree", "positive", False, "positive", ("positive", "both")),
        ("agree", "positive", True, "negative", (None, "disagreed")),
        ("agree", "neutral", True, None, ("neutral", "model")),
        ("agree", "neutral", False, None, (None, "unsure")),
        ("agree", None, False, "negative", ("negative", "emoji")),
        ("agree", None, False, None, (None, "no_vote")),
        ("strict", "positive", False, "positive", ("positive", "both")),
        ("strict", "positive", True, None, (None, "no_vote")),
        ("model", "positive", False, "negative", ("positive", "model")),
        ("model", None, False, "negative", (None, "no_vote")),
    ],
)
def test_vote(mode, model, confident, emoji, expected):
    assert vote(mode, model, confident, emoji) == expected
