import time
import unicodedata

import emoji
import ftfy
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from upturn.text.cleaning import _MAYBE_MISREAD, clean_text


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("you &amp; me &lt;3 &#128522;", "you & me <3 😊"),
        ("twice &amp;amp; over", "twice & over"),
        ("http://x.test/?a=1&copy=2 R&D", "http://x.test/?a=1&copy=2 R&D"),
        (" two\r\nlines\tand\x00 more ", "two lines and more"),
        ("it\x92s", "it’s"),
        ("so good 😍 café".encode().decode("latin-1"), "so good 😍 café"),
        ("ðŸ˜‚ thatâ€™s it", "😂 that’s it"),
        ("oh 🤦 🏽 \u200d ♀ \ufe0f no", "oh 🤦🏽\u200d♀\ufe0f no"),
        ("🇺 🇸 🇫 🇷 ❤ \ufe0f 1 \ufe0f \u20e3", "🇺🇸 🇫🇷 ❤\ufe0f 1\ufe0f\u20e3"),
        ("😀 😀 a 🏽", "😀 😀 a 🏽"),
        ("half \ud83d", "half \ufffd"),
    ],
)
def test_cleaning(raw, clean):
    assert clean_text(raw) == clean


def test_every_emoji_stays_whole_and_is_rejoined_when_split():
    for symbol in emoji.EMOJI_DATA:
        assert clean_text(f"so {symbol} yes") == f"so {symbol} yes"
        assert clean_text(f"so {' '.join(symbol)} yes") == f"so {symbol} yes"


@given(st.text())
def test_clean_text_is_one_trimmed_line(text):
    cleaned = clean_text(text)
    assert cleaned.encode().decode() == " ".join(cleaned.split())


@pytest.mark.parametrize(
    "text",
    ["a" + "\u0301\u0316" * 150_000, "a" + "\u0f73" * 150_000, "&" + "amp;" * 300_000],
    ids=["accents", "marks that decompose", "entities"],
)
def test_piles_are_cleaned_in_linear_time(text):
    start = time.process_time()
    clean_text(text)
    assert time.process_time() - start < 10


@given(st.text("\u0301\u0316\u0323\u0344\u0f73\u0338≠😊", min_size=40))
def test_a_pile_of_accents_is_still_normalised(marks):
    assert clean_text(f"a{marks}") == unicodedata.normalize("NFC", f"a{marks}")


@given(
    st.text("ab ’‘“”…–—😂❤\ufe0f\u200d日éЖ", max_size=12),
    st.sampled_from(["utf-8", "latin-1", "cp1252", "cp1251", "mac_roman", "cp437"]),
)
@example("it’s", "cp1252")
@example("Жаль", "mac_roman")
def test_ftfy_is_skipped_only_where_it_would_change_nothing(text, misread_as):
    text = text.encode().decode(misread_as, errors="replace")
    assert _MAYBE_MISREAD.search(text) or ftfy.fix_encoding(text) == text
