import random

from upturn.config import Export
from upturn.export.examples import ending_on, runs_of, two_sided


def runs(speakers, roles=None):
    """A dash is a lost turn."""
    turns = [
        {"turn_index": n, "speaker": s, "role": roles and roles.get(s, "user"), "text": f"{s}{n}"}
        for n, s in enumerate(speakers)
        if s != "-"
    ]
    return runs_of(turns, Export(mask=False))


def shown(messages):
    return messages if isinstance(messages, str) else [f"{m.role[0]}:{m.content}" for m in messages]


def test_whoever_rose_is_the_user():
    assert shown(ending_on(runs("abab"), 1)) == ["u:a0", "a:b1"]
    assert shown(ending_on(runs("abab"), 2)) == ["u:b1", "a:a2"]


def test_helpers_are_one_assistant_and_other_customers_are_none():
    roles = {"x": "assistant", "y": "assistant"}
    assert shown(ending_on(runs("xaxya", roles), 3)) == ["u:a1", "a:x2 y3"]
    assert ending_on(runs("axba", roles), 2) == "reply by a third party"


def test_every_example_alternates_from_the_user_and_has_two_people():
    rng, found = random.Random(0), []
    for _ in range(500):
        spoken = runs(rng.choices("aabbc-", k=12))
        found += [
            ending_on(spoken, place)
            for place in range(len(spoken) - 1)
            if spoken[place].speaker != spoken[place + 1].speaker
        ]
        found += two_sided(spoken)
    assert len(examples := [messages for messages in found if messages and not isinstance(messages, str)]) > 1000
    for messages in examples:
        assert [message.role for message in messages] == ["user", "assistant"] * (len(messages) // 2)
        assert all(len({said[0] for message in messages[side::2] for said in message.said}) == 1 for side in (0, 1))
