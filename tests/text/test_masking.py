import time

import pytest

from upturn.text.masking import mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("@sam_1 mail a.b+c@mail.example.org.", "@user mail <email>."),
        ("see https://x.test/a?b=1 or www.x.test", "see <url> or <url>"),
        ("call +44 20 7946 0958, (555) 010-0199 or 5550100199", "call <phone>, <phone> or <phone>"),
    ],
)
def test_what_points_to_a_person_is_masked(text, masked):
    assert mask(text) == masked == mask(masked)


def test_other_numbers_stay():
    text = "On 2024-01-15, in 2019-2020, $1000000 or 3.1415926 at 10:30 @ home, 1 2 3 4 5 6 7"
    assert mask(text) == text


@pytest.mark.parametrize("before", ["call me,", "Tel.", "ok...", "(home).", "so, ", "2024-01-15 ", "v 10.0.15063.674 "])
@pytest.mark.parametrize(
    "number", ["5550100199", "07946095812", "555 010 0199", "06.12.34.56.78", "1.800.555.0199", "192.168.0.101"]
)
def test_a_number_is_masked_whatever_comes_before_it(before, number):
    assert mask(before + number) == f"{before}<phone>"
    assert mask(f"{before}{number},5550100198.") == f"{before}<phone>,<phone>."


@pytest.mark.parametrize(
    "text",
    [
        *("Windows 10.0.15063.674", "Windows 10 10.0.19045.3803 (64-bit)", "Chrome (120.0.6099.109).", "5.15.0-1034"),
        *("ver.16.11.32106.194", "6.1.17601", "1.2.300.456", "15.01.2024 10:30", "15.01.2024-20.01.2024"),
        *("ok,2024-01-15", "Vol.2 2019-2020", "3,1415926", "p=.0000001", "1,000,000,000", "1.234.567,89"),
        *("$ 1000000", "Rs.1500000", "125 000 000 €", "EUR 125.000.000"),
    ],
)
def test_versions_dates_and_prices_stay(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Tel.+44 20 7946 0958", "Tel.+<phone>"),
        ("me,(555) 010-0199", "me,(<phone>"),
        ("21.01.234.567 or 91.234.567", "<phone> or <phone>"),
        ("No.5 612 345 678", "No.5 <phone>"),
        ("No.5 5550100199", "No.5 <phone>"),
        ("20€ 612 345 678", "20€ <phone>"),
        ("612.345.678 $5 each", "<phone> $5 each"),
        ("33.6.12.34.56.78 or 61.2.9374.4000 or 10.0.100.200", "<phone> or <phone> or <phone>"),
    ],
)
def test_the_prompts_of_stored_replies_keep_their_spelling(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize("unit", ["1", "1.", "12,", "a.1", "1234567 $ ", "1.0."])
def test_long_runs_are_masked_in_linear_time(unit):
    start = time.process_time()
    mask(unit * 50_000)
    assert time.process_time() - start < 10
