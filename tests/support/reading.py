"""The executors' side of ingest, run in this process: bytes to dialogues, with no Spark."""

from typing import NamedTuple

from upturn.config import Ingest
from upturn.ingest.choosing import input_file
from upturn.ingest.inspection import read_sample
from upturn.ingest.workbooks import WORKBOOKS


class Read(NamedTuple):
    dialogues: list
    posts: list
    rejects: list
    branches: list
    skipped: list

    @property
    def texts(self):
        """None stands for a lost turn."""
        by_index = [{turn.turn_index: turn.text for turn in dialogue.turns} for dialogue in self.dialogues]
        return sorted(([turns.get(index) for index in range(max(turns) + 1)] for turns in by_index), key=str)

    @property
    def speakers(self):
        return [[turn.speaker for turn in dialogue.turns] for dialogue in self.dialogues]

    @property
    def turns(self):
        return [turn for dialogue in self.dialogues + self.branches for turn in dialogue.turns]


def read(name, content, **settings):
    settings = Ingest(**settings)
    content = content if isinstance(content, bytes) else content.encode()
    file = input_file(name, name, "source", settings)
    chunks = [content] if file.suffix in WORKBOOKS else content.removesuffix(b"\n").split(b"\n")
    sample = read_sample(iter(chunks), file, settings)
    dialogues, branches = (
        [d for d in sample.dialogues if d.turns and bool(d.turns[0].post_id) == is_post] for is_post in (False, True)
    )
    posts, skipped = [r for r in sample.records if r.post_id], [r.skipped for r in sample.records if r.skipped]
    return Read(dialogues, posts, sample.rejects, branches, skipped)
