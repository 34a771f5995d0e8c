"""Real layouts. The files in cases/ are model-written, and each holds the same three turns."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest

from support.reading import read
from upturn.cli import main
from upturn.errors import UpturnError
from upturn.ingest.times import read_time

CASES = Path(__file__).with_name("cases")
SAID = ["My order is lost and I am furious.", "So sorry. A new one ships today, free.", "That is wonderful, thank you!"]
HEADER = "chat_id,created_at,speaker,text\n"


def case(name, **settings):
    return read(str(CASES / name), (CASES / name).read_bytes(), **settings)


@pytest.mark.parametrize(
    "name", sorted({file.name for file in CASES.glob("*.*")} - {"deleted_authors.jsonl", "tweets.js"})
)
def test_each_export_is_one_exchange_with_no_options(name):
    found = case(name)
    first, second, third = found.turns
    assert ([turn.text for turn in found.turns], found.rejects) == (SAID, [])
    assert first.speaker == third.speaker != second.speaker
    assert "{" not in first.speaker


def test_deleted_authors_are_nobody_and_an_archive_is_one_persons():
    assert [(turn.speaker, turn.text) for turn in case("deleted_authors.jsonl").turns] == list(
        zip([None, "shop", None], SAID, strict=True)
    )
    assert sorted((turn.speaker, turn.text) for turn in case("tweets.js").turns) == [("me", SAID[0]), ("me", SAID[2])]


def test_folders_through_spark_keep_their_times_and_count_what_is_not_speech(user):
    book = openpyxl.Workbook()
    for row in [
        ["Chats"],
        HEADER.strip().split(","),
        *([7, datetime(2026, 11, 14, 9, n), "xy"[n % 2], text] for n, text in enumerate(SAID)),
    ]:
        book.active.append(row)
    book.save(user.folder / "book.xlsx")
    inputs = [
        CASES / name for name in ("slack", "convokit", "daily", "whatsapp.txt", "twitter_retweet.jsonl", "tweets.js")
    ]
    summary = user.run("ingest", *inputs[:4], user.folder / "book.xlsx")
    assert (user.dialogues(), user.rows("rejects")) == ([SAID] * 5, [])
    assert {turn["sent_at"].date().isoformat() for turn in user.rows("turns")} == {"2026-11-14", "2026-11-15"}
    assert all(part in summary for part in ("skipped notices 2", "skipped media 1"))

    day = [
        {"type": "message", "user": "U8", "text": text, "ts": str(1794736900 + seconds)}
        for text, seconds in (("Any time :smile:", 0), ("Weeks later", 10**6))
    ]
    summary = user.run(
        "ingest",
        user.write("help/2026-11-16.json", json.dumps(day)),
        user.write("a.csv", "id,parent_id,text\n5,4,orphan"),
    )
    assert all(dialogue in user.dialogues() for dialogue in ([*SAID, "Any time 😄"], ["Weeks later"]))
    assert all(part in summary for part in ("missing parents 1", "one turn dialogues 2"))


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2026-11-14T13:20:00Z",
            "2026-11-14 14:20:00+01:00",
            "2026/11/14 13:20",
            "14.11.2026 13:20",
            "14-Nov-26 13:20",
        ),
        *("Nov 14, 2026 1:20 p.m.", "Sat Nov 14 13:20:00 +0000 2026", "14 November 2026 08:20 EST", "11/14/26 1:20 PM"),
        *("1794662400", "1794662400000", 1794662400, "46340.5555555556", "14/11/2026, 13.20"),
    ],
)
def test_usual_spellings_of_a_time(spelling):
    assert set(read_time(spelling)) - {None} == {datetime(2026, 11, 14, 13, 20, tzinfo=UTC)}


def test_day_and_month_are_settled_by_the_whole_column_or_asked_about():
    unsettled = HEADER + "1,01/02/2026 10:00,a,x\n1,02/01/2026 10:00,b,y\n"
    with pytest.raises(UpturnError, match=r"ingest\.day_first"):
        read("a.csv", unsettled)
    assert read("a.csv", unsettled, day_first=False).texts == [["x", "y"]]
    filler = "".join(f"f{n},03/03/2026 10:00,a,z\n" for n in range(1500))
    assert read("a.csv", unsettled + filler + "2,13/01/2026 10:00,a,z\n").texts[0] == ["y", "x"]
    assert [turn.sent_at for turn in read("a.csv", HEADER + "1,01/02/2026 10:00,a,x\n").turns] == [None]


def test_paths_exact_names_and_kept_columns():
    row = {"chat_id": 1, "text": "hi", "author_id": "flat", "author": {"id": "nested", "team": {"name": "red"}}}
    assert read("a.jsonl", json.dumps(row)).speakers == [["flat"]]
    (turn,) = read("a.jsonl", json.dumps(row), columns={"speaker": "author.id"}, keep="author.team.name").turns
    assert (turn.speaker, json.loads(turn.attributes)) == ("nested", {"author.team.name": "red"})
    with pytest.raises(UpturnError, match=r"ingest\.keep names 'brand', but its columns are 'chat_id'.*upturn inspect"):
        read("a.jsonl", json.dumps(row), keep="brand")


def test_html_is_text_only_where_the_field_is_html():
    def texts(*bodies):
        return read("a.jsonl", "\n".join(json.dumps({"chat_id": 1, "body": body}) for body in bodies)).texts[0]

    assert texts("<div>I <3 it &amp; a < b</div>", "Yes<br>no<blockquote>old</blockquote>") == [
        "I <3 it & a < b",
        "Yes no",
    ]
    assert texts("Use <b>x</b>", "ok", "fine") == ["Use <b>x</b>", "ok", "fine"]


def test_whatsapp_on_ios_with_a_deleted_turn():
    lines = [
        "Shop: \u200eMessages are encrypted.",
        "Ada: one",
        "Shop: \u200eThis message was deleted.",
        "Ada: \u200eimage omitted",
        "Ada: two: 2",
    ]
    found = read(
        "Chat with Shop/_chat.txt", "".join(f"[14/11/26, 9:1{n}:00\u202fAM] {line}\r\n" for n, line in enumerate(lines))
    )
    assert (found.texts, found.skipped, found.rejects) == (
        [["one", None, "two: 2"]],
        ["notices", "deleted turns", "media"],
        [],
    )


def test_a_channel_is_cut_at_long_silences():
    rows = "speaker,time,text\n" + "".join(f"a,2026-11-{day}T10:00,{day}\n" for day in (10, 11, 20))
    assert read("a.csv", rows, dialogue_from="file").texts == [["10", "11"], ["20"]]
    assert read("a.csv", rows, dialogue_from="file", max_silence_hours=3).texts == [["10"], ["11"], ["20"]]


@pytest.mark.parametrize(
    "content",
    [
        "import os\n\ndef main():\n    x = 1\n    print(x)\n",
        "<!DOCTYPE html>\nHello\n",
        "2026-11-14 10:00:01 INFO started\n2026-11-14 10:00:02 WARN slow\n",
    ],
)
def test_what_is_plainly_not_talk_is_refused(content):
    with pytest.raises(UpturnError, match="--format text"):
        read("a.txt", content)
    assert read("a.txt", content, format="text").texts


def test_a_workbooks_long_ids_are_not_taken_as_exact():
    book = openpyxl.Workbook()
    for row in (["chat_id", "text"], [1234567890123456789, "rounded"], [1, 42]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    found = read("a.xlsx", content.getvalue())
    assert (found.texts, "scientific" in found.rejects[0][1]) == ([["42"]], True)


@pytest.mark.parametrize(
    ("speakers", "settings", "roles"),
    [
        ("Ann,Agent 7", {}, ["user", "assistant"]),
        ("seeker,supporter", {}, ["user", "assistant"]),
        ("agent_1,agent_2", {}, [None, None]),
        ("Ann,Bob,Cat,Dan,Eve,Customer", {}, [None] * 6),
        ("Ann,Bob", {"assistants": "bob"}, ["user", "assistant"]),
        ("customer,agent", {"assistants": "none"}, [None, None]),
    ],
)
def test_roles(speakers, settings, roles):
    rows = "chat_id,speaker,text\n" + "".join(f"1,{name},hello\n" for name in speakers.split(","))
    assert [turn.role for turn in read("a.csv", rows, **settings).turns] == roles


def test_inspect_shows_columns_roles_and_dialogues(capsys):
    main(["inspect", str(CASES / "helpdesk_html.jsonl")])
    shown = capsys.readouterr().out
    assert all(
        part in shown
        for part in ("format: turns", "speaker: author.id", "the assistant is 8", f"2026-11-14 10:01): {SAID[1]}")
    )
