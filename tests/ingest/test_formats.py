import json

import pytest

from support.reading import read
from upturn.errors import UpturnError

CHAT = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
WITH_TOOLS = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": [{"type": "image_url", "image_url": {}}, {"type": "text", "text": "a"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "42"},
    CHAT[1],
]
SHAREGPT = {"id": "x", "conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}
TOPICAL = {"t1": {"config": "A", "content": [{"message": text, "agent": text, "sentiment": "Sad"} for text in "ab"]}}
WIZARD = [{"chosen_topic": "x", "dialog": [{"speaker": "0_Wizard", "text": "a"}, {"speaker": "1_A", "text": "b"}]}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeff\r\n \r\na\r\nb\r\n\r\n"),
        ("a.txt", "a\rb\r"),
        ("a.jsonl", json.dumps({"messages": CHAT})),
        ("a.jsonl", json.dumps({"Messages": WITH_TOOLS})),
        ("a.jsonl", json.dumps(["a", "b"])),
        ("a.jsonl", json.dumps({"dialogue": ["a", "b"]})),
        ("a.jsonl", json.dumps({"label": "SARCASM", "response": "b", "context": ["a"]})),
        ("a.json", json.dumps([SHAREGPT], indent=2)),
        ("a.json", json.dumps([SHAREGPT], indent=0)),
        ("a.json", f"[\n{json.dumps(SHAREGPT)}\n]"),
        ("a.json", json.dumps(SHAREGPT)),
        ("a.jsonl", json.dumps([SHAREGPT], indent=2)),
        ("a.jsonl", json.dumps(SHAREGPT) + ",\n"),
        ("a.json", json.dumps({"version": 1, "conversations": [{"messages": CHAT}]})),
        ("a.json", json.dumps(TOPICAL, indent=1)),
        ("a.json", json.dumps(WIZARD)),
        ("a.csv", f'id,messages\n1,"{CHAT}"'),
        ("a.csv", "Dialog\n\"['a'\n 'b']\""),
        ("a.csv", "Context;Response\na;b"),
        ("a.txt", "a __eou__ b __eou__\n"),
        ("a.txt", "1 your persona: i ski.\n2 __SILENCE__\ta\n3 b\t__SILENCE__\t\tx|y\n"),
    ],
)
def test_each_layout_is_told_and_read(name, content):
    result = read(name, content)
    assert (result.texts, result.rejects) == ([["a", "b"]], [])
    assert len(set(result.speakers[0])) == 2


def test_json_lines_may_be_named_json():
    lines = [json.dumps({"messages": [text, "b"]}) for text in "xy"]
    assert read("a.json", "\n".join(lines)).texts == [["x", "b"], ["y", "b"]]


def test_bad_messages_and_rows_are_rejected_in_place():
    rows = [{"messages": ["a", None, "c"]}, {"messages": []}, 7, {"messages": [{"content": {"x": 1}}, "b"]}]
    result = read("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert result.texts == [["a", None, "c"], [None, "b"]]
    assert [line for line, _ in result.rejects] == [1, 2, 3, 4]


def test_dailydialog_is_detokenised():
    assert read("a.txt", "Well , I ’ m here . __eou__ It ' s 5 ! __eou__").texts == [["Well, I’m here.", "It's 5!"]]


def test_native_empathetic_has_no_quoting():
    content = (
        "conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags\n"
        'h:1,1,sad,"p,1,"oh_comma_ no,5|5,\n'
        'h:1,2,sad,"p,0,he is 6" tall,5|5,,other|replies\n'
        'h:1,3,sad,p,1,"saved ""again"", quoted",5|5,\n'
    )
    assert read("a.csv", content).texts == [['"oh, no', 'he is 6" tall', 'saved "again", quoted']]


BIG = 1_234_567_890_123_456_789
V1 = [
    {"id": BIG, "id_str": str(BIG), "text": "a", "user": {"id_str": "1"}, "in_reply_to_status_id_str": None},
    {
        "id": BIG + 1,
        "text": "cut…",
        "extended_tweet": {"full_text": "b"},
        "user": {"id": 2},
        "in_reply_to_status_id": BIG,
    },
]
V2 = [
    {"id": str(BIG), "text": "a", "author_id": "1", "referenced_tweets": [{"type": "quoted", "id": "5"}]},
    {
        "id": str(BIG + 1),
        "conversation_id": str(BIG),
        "text": "cut…",
        "note_tweet": {"text": "b"},
        "author_id": "2",
        "referenced_tweets": [{"type": "replied_to", "id": str(BIG)}],
    },
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, V1))),
        ("a.jsonl", "\n".join(map(json.dumps, V2))),
        ("a.jsonl", "\n".join(json.dumps({"data": tweet}) for tweet in V2)),
        ("a.jsonl", json.dumps({"data": V2[1:], "includes": {"tweets": V2[:1]}, "meta": {}})),
        (
            "a.csv",
            f",tweet_id,author_id,text,in_response_to_tweet_id\n0,{BIG},1,a,\n1,{BIG + 1},2.0,b,{BIG}.0",
        ),
    ],
)
def test_posts_keep_all_19_digits(name, content):
    posts = sorted((post.post_id, post.parent_id, post.speaker, post.text) for post in read(name, content).posts)
    assert posts == [(str(BIG), None, "1", "a"), (str(BIG + 1), str(BIG), "2", "b")]


def test_ids_that_a_spreadsheet_rounded_are_rejected():
    result = read("a.csv", "tweet_id,text,parent_id\n1.23457E+18,a,\n5,b,1.0E7")
    assert [post.parent_id for post in result.posts] == ["10000000"]
    assert "scientific notation" in result.rejects[0][1]


def test_two_fitting_formats_are_a_question():
    content = "dialogue_id,turn_index,id,parent_id,text\n1,0,5,,a"
    with pytest.raises(UpturnError, match=r"threads or turns.*--format"):
        read("a.csv", content)
    assert read("a.csv", content, format="turns").texts == [["a"]]


@pytest.mark.parametrize(
    ("name", "dialogues", "turns"),
    [
        ("twitter/conversations.txt", 1925, 10_628),
        ("twitter/figlang_train.jsonl", 5000, 24_333),
        ("dailydialog/dialogues_validation.txt", 1000, 8069),
        ("topical_chat/valid_freq.json", 539, 11_681),
        ("empathetic_dialogues/native_sample.csv", 1, 2),
        ("empathetic_dialogues/fixed_valid.csv", 2770, 12_078),
        ("persona_chat/valid_self_original_no_cands.txt", 1000, 15_602),
        ("wizard_of_wikipedia/original_examples.json", 5, 48),
        ("meld/train_sent_emo.csv", 1038, 9989),
        ("meld/train_sent_emo_2019.csv", 1038, 9989),
        ("meld/dev_sent_emo.csv", 114, 1109),
    ],
)
def test_public_data_sets_give_their_known_counts(data, name, dialogues, turns):
    result = read(name, (data / name).read_bytes())
    assert (len(result.dialogues), sum(len(d.turns) for d in result.dialogues), result.rejects) == (
        dialogues,
        turns,
        [],
    )


def test_both_editions_of_meld_clean_to_the_same_dialogues(data):
    new, old = (read("a.csv", (data / f"meld/train_sent_emo{end}.csv").read_bytes()) for end in ("", "_2019"))
    assert [dialogue.turns for dialogue in new.dialogues] == [dialogue.turns for dialogue in old.dialogues]


@pytest.mark.parametrize(("name", "posts"), [("support_sample.csv", 93), ("support_resaved.csv", 5000)])
def test_public_threads_give_their_known_counts(data, name, posts):
    result = read(name, (data / "twitter" / name).read_bytes())
    assert (len(result.posts), result.rejects) == (posts, [])
