"""The executors' side of ingest, run in this process: bytes to dialogues, with no Spark."""

from typing import NamedTuple

from upturn.config import Ingest
from upturn.ingest.dialogues import FileFacts, build_dialogues
from upturn.ingest.reading import extension
from upturn.ingest.records import InputFile, read_records


class Read(NamedTuple):
    dialogues: list
    posts: list
    rejects: list

    @property
    def texts(self):
        """None stands for a lost turn."""
        by_index = [{turn.turn_index: turn.text for turn in dialogue.turns} for dialogue in self.dialogues]
        return sorted(([turns.get(index) for index in range(max(turns) + 1)] for turns in by_index), key=str)

    @property
    def speakers(self):
        return [[turn.speaker for turn in dialogue.turns] for dialogue in self.dialogues]


def read(name, content, **settings):
    settings = Ingest(**settings)
    content = content if isinstance(content, bytes) else content.encode()
    files = {1: InputFile(name, "source", extension(name), 1)}
    lines = ((1, 0, line) for line in content.removesuffix(b"\n").split(b"\n"))
    records = list(read_records(lines, files, settings))
    loose = [record for record in records if record.dialogue is None]
    placed = sorted((record for record in records if record.dialogue), key=lambda record: record[:4])
    facts = {1: FileFacts(lost=sum(record.post_id is None and not record.skipped for record in loose))}
    dialogues = list(build_dialogues(iter(placed), files, facts, settings))
    rejects = [(record.line, record.reason) for record in loose if record.reason]
    rejects += [(line, reason) for dialogue in dialogues for _, line, reason, _ in dialogue.rejects]
    return Read([d for d in dialogues if d.turns], [record for record in loose if record.post_id], sorted(rejects))
