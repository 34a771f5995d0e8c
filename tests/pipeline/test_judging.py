import csv
import json
import random
import re
from pathlib import Path

import pytest

from support.llm_server import LlmServer
from upturn.text.sample import SAMPLE

CHATS = {
    "rise": [
        "My order is lost and I am furious.",
        "So sorry, Maria. A new one ships today.",
        "That is wonderful, thank you so much!",
    ],
    "flat": ["My order is lost and I am furious.", "Was it sent to your home?", "Yes."],
    "fall": ["Hello, could you check on my order please?", "No.", "Wow, how rude. Worst service ever 😡"],
}


def test_only_a_users_real_rise_is_a_pt(user):
    rows = [
        f'{name},{("Maria", "agent")[n % 2]},"{text}"'
        for name, texts in CHATS.items()
        for n, text in enumerate([*texts, "Yay, I love it! 😊"])
    ]
    user.run("run", user.write("a.csv", "\n".join(["chat_id,speaker,text", *rows])))
    exchanges = user.rows("exchanges")
    assert {(row["after_text"], row["outcome"]) for row in exchanges if row["role"] == "user"} == {
        (texts[2], name) for name, texts in CHATS.items()
    }
    assert [row["outcome"] for row in exchanges if row["role"] == "assistant"] == [None] * 3
    assert user.last_run("transitions")["counts"]["texts_read"] == 0
    assert {row["role"] for row in user.rows("transition_matrix")} <= {"user", "assistant"}
    assert "Maria" not in (user.warehouse / "report.html").read_text()
    rise = json.loads(user.run("sql", "SELECT * FROM pt_exchanges", "--output=jsonl"))
    assert (rise["speaker"], rise["role"], rise["p_rise"] > 0.7) == ("Maria", "user", True)


@pytest.mark.faults
def test_reviews_go_over_the_judge_and_adapt_it(user):
    user.run("run", SAMPLE)
    user.run("review", file := user.folder / "review.csv", review__exchanges=90)
    assert "may hold someone's verdicts" in user.fails("review", file)
    assert "no verdicts yet" in user.fails("load-review", file)
    rows = list(csv.DictReader(file.open(encoding="utf-8-sig")))
    # A reviewer with a standard of their own, which the judge can learn.
    verdicts = {row["id"][1:]: "rise" if len(row["after"]) < 35 else "flat" for row in rows[:80]}
    file.write_text("id;verdict\n" + "".join(f"{row['id']};{verdicts.get(row['id'][1:], '')}\n" for row in rows))
    printed = user.run("load-review", file, "--reviewer=me")
    assert all(part in printed for part in ("By 80 reviews, the precision", "blank 10"))
    assert {
        row["exchange_key"]: row["outcome"] for row in user.rows("exchanges") if row["reviewer"] == "me"
    } == verdicts

    assert "used from now on" in user.run("adapt")
    assert any(row["p_rise"] != row["p_rise_unadapted"] for row in user.rows("exchanges"))

    with LlmServer() as server:
        server.answer = lambda body: '{"verdict": "fall"}'
        user.run(
            "review", user.folder / "llm.csv", "--llm", llm__model="m", llm__base_url=server.url, review__exchanges=5
        )
    user.run("load-review", user.folder / "llm.csv")
    assert [row["outcome"] for row in user.rows("exchanges") if row["reviewer"] == "llm:m"] == ["fall"] * 5


@pytest.mark.parametrize("shuffled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_report_finds_planted_kinds_of_reply_and_none_in_shuffled_outcomes(user, shuffled):
    rng, reactions = random.Random(0), [texts[2] for texts in CHATS.values()]
    kinds = {
        "We have refunded the {} in full today.": (7, 3, 0),
        "Our policy does not cover a {}, so read the terms.": (0, 3, 7),
        "Which address was the {} sent to?": (3, 4, 3),
    }
    chats = []
    for number in range(300):
        reply, thing = rng.choice(list(kinds)), rng.choice(["lamp", "kettle", "chair", "book"])
        (after,) = rng.choices(reactions, (1, 1, 1) if shuffled else kinds[reply])
        texts = [f"My {thing} has not come yet.", reply.format(thing), after][
            : 2 if "address" in reply and number % 2 else 3
        ]
        day = 4 + number % 14
        chats += [
            f'{number},2027-01-{day:02}T10:0{n},{("customer", "agent")[n % 2]},"{text}",<i>{thing}'
            for n, text in enumerate(texts)
        ]
    user.run(
        "run", user.write("a.csv", "\n".join(["chat_id,sent_at,speaker,text,product", *chats])), ingest__keep="product"
    )

    found, page = user.rows("reply_kinds"), (user.warehouse / "report.html").read_text()
    assert ("No kind of reply stands out" in page) == shuffled
    assert all(part in page for part in ("2027-01-04", "2027-01-11", "&lt;i&gt;kettle"))
    if not shuffled:
        said = {
            kind["kind"]: {
                row["reply_text"].split()[0] for row in user.rows("exchanges") if row["reply_kind"] == kind["kind"]
            }
            for kind in found
        }
        assert {(*said[kind["kind"]], kind["verdict"]) for kind in found if kind["verdict"] in ("better", "worse")} == {
            ("We", "better"),
            ("Our", "worse"),
        }
        assert all((kind["no_answer_share"] > 0.2) == (said[kind["kind"]] == {"Which"}) for kind in found)
        (weekly,) = re.findall(
            r"```sql\n(SELECT date.*?)```", (Path(__file__).parents[2] / "docs/sql.md").read_text(), re.DOTALL
        )
        assert len(user.run("sql", weekly, "--output=jsonl").splitlines()) == 2 * 4
