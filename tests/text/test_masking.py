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
