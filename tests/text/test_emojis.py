import emoji
import pytest

from upturn.text.emojis import split_emoji


@pytest.mark.parametrize("unit", ["😊\u200d", "👨\u200d", "👍🏽\u200d"])
def test_a_long_chain_of_joiners_is_read_in_short_pieces(monkeypatch, unit):
    lengths = []
    for name in ("emoji_list", "replace_emoji"):
        real = getattr(emoji, name)
        monkeypatch.setattr(emoji, name, lambda text, *more, real=real: lengths.append(len(text)) or real(text, *more))
    assert split_emoji(unit * 4000) == ([unit[:-1]] * 4000, " " * 4000)
    assert max(lengths) < 500
    assert sum(lengths) < 6 * len(unit) * 4000


def test_no_emoji_is_cut_where_a_long_run_is():
    joined = [symbol for symbol in emoji.EMOJI_DATA if "\u200d" in symbol]
    for between in ("", "語" * 70):
        text = between.join(joined[:: 1 + len(between) // 10])
        assert split_emoji(text)[0] == [match["emoji"] for match in emoji.emoji_list(text)]
