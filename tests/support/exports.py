"""A small export, as `upturn export` lays it out."""

import json
import random

_TURNS = ["i am sad", "there there", "thank you", "any time", "oh no", "what now?"]


def write_export(folder, train=40, validation=8, test=8):
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for split, count in {"train": train, "validation": validation, "test": test}.items():
        with (folder / f"{split}.jsonl").open("w") as file:
            for number in range(count):
                turns = _TURNS[(start := rng.randrange(3)) : start + rng.randint(2, 4)]
                messages = [{"role": ("user", "assistant")[_TURNS.index(turn) % 2], "content": turn} for turn in turns]
                row = {"dialogue_id": f"{split}{number}", "messages": messages, "p_rise": [None] * len(turns)}
                print(json.dumps(row | {"brought_rise": [turn == "there there" for turn in turns]}), file=file)
    return folder


def write_conversations(file, *conversations):
    """Each is a list of (role, content)."""
    rows = ({"messages": [{"role": role, "content": text} for role, text in each]} for each in conversations)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file
