"""A night works on its own part of a large corpus, and ends as a run on the whole would."""

import pytest
from deltalake import DeltaTable

from support.user import contents
from upturn.labels import LABELS
from upturn.warehouse import parts

RESULTS = ["turns", "turn_sentiment", "exchanges", "transitions", "transition_matrix", "pt_dialogues"]
SAID = ["This is awful and nothing works", "Let me look into that for you", "Wonderful. Thank you so much!"]


def turn(number, place):
    return f"{'ab'[place % 2]}{number},{LABELS[(number + place) % 3]},{SAID[(number + place) % 3]} {number}"


def tickets(numbers, places):
    rows = (f"ticket-{number:03},{place},{turn(number, place)}\n" for number in numbers for place in places)
    return "ticket_id,turn,speaker,label,text\n" + "".join(rows)


def post_id(number, place):
    return 10**9 + 10 * number + place


def posts(numbers, links):
    """Each link is a post's place in its thread, and its parent's."""
    rows = (
        f"{post_id(number, place)},{'' if parent is None else post_id(number, parent)},{turn(number, place)}\n"
        for number in numbers
        for place, parent in links
    )
    return "id,parent_id,speaker,label,text\n" + "".join(rows)


def was_appended_to(user, table):
    (last,) = DeltaTable((user.warehouse / table).as_uri()).history(1)
    return last["operationParameters"].get("mode") == "Append"


@pytest.mark.parametrize(
    "vote", [pytest.param("given", marks=pytest.mark.faults), pytest.param("agree", marks=pytest.mark.slow)]
)
def test_new_and_continued_dialogues_and_new_branches(user, monkeypatch, vote):
    monkeypatch.setattr(parts, "LARGE_ROWS", 0)
    user.write("in/tickets-1.csv", tickets(range(40), range(3)))
    user.write("in/posts-1.csv", posts(range(40, 65), [(0, None), (1, 0), (2, 1), (3, 2)]))
    user.run("run", user.folder / "in", sentiment__vote=vote)
    user.write("in/tickets-2.csv", tickets([0, 1, 2], [3, 4]) + tickets([70], range(3)).partition("\n")[2])
    user.write("in/posts-2.csv", posts([40, 41, 42], [(4, 3), (6, 2)]))
    user.run("run", user.folder / "in", sentiment__vote=vote)
    assert all(was_appended_to(user, table) for table in ("turn_sentiment", "exchanges", "pt_dialogues"))
    assert vote == "given" or {row["reply_kind"] for row in user.rows("exchanges")} == {
        row["kind"] for row in user.rows("reply_kinds")
    }
    by_nights = contents(user.warehouse, RESULTS, without=["origin", "reply_kind"])

    user.warehouse = user.folder / "at once"
    user.run("run", user.folder / "in", sentiment__vote=vote)
    assert by_nights == contents(user.warehouse, RESULTS, without=["origin", "reply_kind"])
