import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.reading import read
from upturn.errors import UpturnError
from upturn.text.cleaning import clean_text

HEADER = ["dialogue_id", "turn_index", "speaker", "text"]
TEXTS = ['She said "no", twice; really', "NA", "null", "two\nlines 😀", *(f"turn {n}" for n in range(4, 12))]
ROWS = [["7", str(index), "ab"[index % 2], text] for index, text in enumerate(TEXTS)] + [["8", "0", "a", "bye"]]
CLEAN = sorted([[text.replace("\n", " ") for text in TEXTS], ["bye"]], key=str)


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


SAVED_AS = {
    "clean": table([HEADER, *ROWS]),
    "BOM and CRLF": "\ufeff" + table([HEADER, *ROWS], lineterminator="\r\n"),
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "header typed": table([[" Dialogue ID", "TURN-INDEX ", "Speaker", "Text"], *ROWS]),
    "title and empty rows": table([["Chats, text export"], [], ["", "", "", ""], HEADER, [], *ROWS, ["", "", "", ""]]),
    "out of order": table([HEADER, *reversed(ROWS)]),
    "floats": table([HEADER, *([f"{row[0]}.0", f"{row[1]}.0", *row[2:]] for row in ROWS[::2]), *ROWS[1::2]]),
    "index column": table([["", *HEADER], *([index, *row] for index, row in enumerate(ROWS))]),
    "names in any case": table([HEADER, *ROWS[:2], *([*row[:2], row[2].upper(), row[3]] for row in ROWS[2:])]),
    "header twice": table([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "rows twice": table([HEADER, *ROWS, *ROWS]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(way):
    result = read("a.csv", SAVED_AS[way])
    assert (result.texts, result.rejects) == (CLEAN, [])
    assert {d.dialogue_id for d in result.dialogues} == {
        d.dialogue_id for d in read("a.csv", SAVED_AS["clean"]).dialogues
    }


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_other_encodings_are_named_not_guessed(encoding):
    content = ("\ufeff" * (encoding == "utf-16-be") + SAVED_AS["tabs"]).encode(encoding)
    with pytest.raises(UpturnError, match=r"a\.txt: line 1 is not utf-8 .*ingest\.encoding"):
        read("a.txt", content)
    assert read("a.txt", content, encoding=encoding).texts == CLEAN


@given(
    st.lists(st.text('ab ,;\t"\n', min_size=1).filter(str.strip), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_saves_comes_back(texts, delimiter):
    rows = [["1", index, "a", text] for index, text in enumerate(texts)]
    assert read("a.csv", table([HEADER, *rows], delimiter=delimiter)).texts == [list(map(clean_text, texts))]


def test_a_stray_quote_spoils_no_other_row():
    content = 'dialogue_id,turn,text\n1,0,"oh no\n1,1,it is 5"\n1,2,"never closed\n1,3,fine\n'
    assert read("a.csv", content).texts == [['"oh no', 'it is 5"', '"never closed', "fine"]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("dialogue_id,turn,text\n1,0,a\n1,1,\n1,2,c", "no text"),
        ("dialogue_id,turn,text\n1,2,c\n1,0,a\n1,1,b,oops", "fields"),
        ("dialogue_id,turn,text\n1,0,a\n,1,b\n1,2,c", "no dialogue id"),
        ("dialogue_id,turn,text\n1,0,a\n1,?,b\n1,2,c", "turn number"),
        ("dialogue_id,text\n1,a\nbroken\n1,c", "fields"),
        ("dialogue_id,turn,text\n1,0,a\n1,1,bbbbbbbbbbbb\n1,2,c", "max_turn_chars"),
        ("dialogue_id,turn,text\n1,0,a\n1,1,b\n1,1,other\n1,2,c", "same number"),
    ],
)
def test_a_lost_turn_leaves_a_gap(content, reason):
    result = read("a.csv", content, max_turn_chars=10)
    assert result.texts == [["a", None, "c"]]
    assert result.speakers == [["A", "A"]]
    assert reason in result.rejects[0][1]


def test_a_dialogue_with_an_unreadable_time_has_no_known_order():
    result = read("a.csv", "chat_id,time,text\n1,2024-01-01,a\n1,2024-01-03,c\n1,soon,b\n2,2024-01-01,x")
    assert (result.texts, len(result.rejects)) == ([["x"]], 3)


def test_a_broken_json_line_leaves_a_gap_and_is_placed():
    lines = [json.dumps({"conversation_id": 2**62 + 1, "turn": turn, "text": f"t{turn}"}) for turn in range(3)]
    result = read("a.jsonl", "\n".join([lines[0], "", lines[1][:-9], lines[2]]))
    assert (result.texts, result.rejects) == ([["t0", None, "t2"]], [(3, "not valid JSON")])
    assert result.dialogues[0].original_id == str(2**62 + 1)


def test_numbers_that_skip_are_only_an_order():
    assert read("a.csv", "dialogue_id,turn,text\n1,30,c\n1,10,a\n1,11,b").texts == [["a", "b", "c"]]


def test_times_order_turns_and_may_tie():
    rows = ["1,2024-01-01T10:00:00+02:00,a", "1,Mon Jan 01 09:00:00 +0000 2024,c", "1,2024-01-01 08:00:00,b"]
    assert read("a.csv", "\n".join(["chat_id,created_at,message", *rows])).texts == [["a", "b", "c"]]


def test_ids_that_restart_within_a_file_are_two_dialogues():
    content = "dialogue_id,turn,text\n1,0,hi\n1,1,a\n1,0,hi\n1,1,b"
    assert read("a.csv", content).texts == [["hi", "a"], ["hi", "b"]]


def test_an_overlong_dialogue_is_rejected_row_by_row():
    result = read("a.csv", SAVED_AS["clean"], max_dialogue_turns=5)
    assert (result.texts, len(result.rejects)) == ([["bye"]], len(TEXTS))


@pytest.mark.parametrize(
    ("content", "advice", "columns"),
    [
        ("ticket,said\n1,a", "its columns are 'ticket', 'said'", {"dialogue_id": "Ticket", "text": "said"}),
        ("id,text\n1,a", "ingest.columns.dialogue_id", {"dialogue_id": "id"}),
        ("conv_id,body,message\n1,a,b", "'body' or 'message'", {"text": "body"}),
        ("conv_id,timestamp,text\n1,soon,a", "ingest.columns.turn_index", {"turn_index": "none"}),
    ],
)
def test_what_is_ambiguous_is_asked_and_a_setting_settles_it(content, advice, columns):
    with pytest.raises(UpturnError, match=advice):
        read("a.csv", content)
    assert read("a.csv", content, columns=columns).texts == [["a"]]
