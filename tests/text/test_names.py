import pytest

from upturn.text.names import mask_people, speaker_names
from upturn.text.tidying import is_later_part, tidy


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Hey Sam! We can help.", "Hey! We can help."),
        ("Hi Xolani, what happened?", "Hi, what happened?"),
        ("Hi Mark we can help", "Hi, we can help"),
        ("Hi there, Priya. Thanks, Mr. Okafor!", "Hi there. Thanks!"),
        ("Sarah, we are sorry about that, Mark.", "We are sorry about that."),
        ("I spoke to Maria Gonzalez and it is Emma's turn", "I spoke to <name> and it is <name>'s turn"),
        ("My name is Zbyszko", "My name is <name>"),
        ("i love you jessica", "i love you <name>"),
        ("Hey Dot, thanks Will.", "Hey, thanks."),
        ("Hey @shop, ask @ann", "Hey, ask @user"),
    ],
)
def test_a_masked_name_leaves_a_sentence(text, masked):
    assert mask_people(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Hey there! Will it work in May?",
        "Hi team, mark it as paid. Thanks Spotify!",
        "Try Chrome, Safari, Firefox.",
        "Sorry, What?",
        "Hello again, I hope so",
    ],
)
def test_words_that_are_no_names_stay(text):
    assert mask_people(text) == text


def test_speakers_names_are_masked_but_a_brand_is_not():
    known = speaker_names([("Qwyll Brandt", "user"), ("Zorbco Support", "assistant")])
    assert mask_people("Zorbco told Qwyll so", known) == "Zorbco told <name> so"


@pytest.mark.parametrize(
    "ending",
    [
        " ^JK",
        " ^sp .",
        " -- Mat",
        "^jk",
        " /AB https://t.co/x",
        " - Becky",
        " *TJF",
        " 1/2",
        " (2/2) ~Sam",
        " Kind regards, Zed Q",
        " Aisha",
        " -AB 1/2",
        " ^Clarissa",
    ],
)
def test_a_helpers_signature_goes(ending):
    assert tidy(f"@ann @bob We can help.{ending}", is_helper=True) == "We can help."


@pytest.mark.parametrize(
    "text",
    [
        "We are open 24/7",
        "It ships on 1/2",
        "Try Settings - General",
        "See: https://t.co/x",
        "Done. Enjoy",
        "Turn off Wi-Fi.",
        "Works on iOS/Android",
    ],
)
def test_what_is_no_signature_stays(text):
    assert tidy(text, is_helper=True) == text


def test_a_handle_that_is_the_subject_leaves_a_sentence():
    assert tidy(".@shop has lost my order.", is_helper=False) == "<name> has lost my order."
    assert tidy("@shop has it shipped?", is_helper=False) == "has it shipped?"


def test_the_second_half_of_a_reply_is_known():
    texts = ["@a (2/2) and so on", "@a and so on. 2/2 ^JK", "@a ...and so on", "@a We will 1/2", "@a Open 24/7"]
    assert list(map(is_later_part, texts)) == [True, True, True, False, False]
