"""`upturn inspect`: the start of an input, through ingest's own readers, with no Spark."""

import bz2
import gzip
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from upturn.config import Ingest
from upturn.errors import UpturnError, first_line
from upturn.ingest.branches import Post, build_branches
from upturn.ingest.choosing import dialogue_files, input_file
from upturn.ingest.dialogues import FileFacts, build_dialogues, sent_at
from upturn.ingest.inputs import is_glob, local_files
from upturn.ingest.reading import Reading
from upturn.ingest.reconciling import reconcile_family
from upturn.ingest.records import InputFile, Record, read_file
from upturn.ingest.times import DAY_FIRST_ADVICE, DateEvidence, is_day_first
from upturn.ingest.turns import Dialogue, Turn
from upturn.ingest.workbooks import WORKBOOKS

_MOST_ROWS, _MOST_FILES = 5000, 3
_SHOWN_DIALOGUES, _SHOWN_TURNS = 2, 8


class Sample(NamedTuple):
    reading: Reading
    records: list[Record]
    dialogues: list[Dialogue]
    day_first: bool | None

    @property
    def rejects(self) -> list[tuple[int, str]]:
        loose = [(record.line, record.reason) for record in self.records if record.reason and record.dialogue is None]
        return sorted(
            [*loose, *((line, reason) for dialogue in self.dialogues for _, line, reason, _ in dialogue.rejects)]
        )


def inspect(typed: str, settings: Ingest) -> Iterator[str]:
    if (paths := local_files(typed)) is None:
        raise UpturnError(f"`upturn inspect` reads files on this machine. Download one of those in {typed}.")
    names = [str(path) for path in paths if not path.name.startswith(".") and path.stat().st_size]
    if len(paths) != 1 or not names or Path(typed).expanduser().is_dir():
        names = sorted(dialogue_files(typed, names, is_glob(typed) or settings.format != "auto"))
    found: list[Dialogue] = []
    file_order: dict[int, int] = {}
    for name in names[:_MOST_FILES]:
        file = input_file(name, name, None, settings)
        try:
            sample = read_sample(_chunks(Path(name), file), file, settings, _MOST_ROWS)
        except (OSError, EOFError) as error:
            raise UpturnError(f"Cannot read {name}: {first_line(error)}") from None
        yield from _describe(name, sample)
        found += [dialogue for dialogue in sample.dialogues if dialogue.turns]
        file_order.setdefault(file.scope, len(file_order))
    if names[_MOST_FILES:]:
        yield f"And {len(names) - _MOST_FILES:,} more files."
    for dialogue in islice(_joined_up(found, file_order), _SHOWN_DIALOGUES):
        yield f"\nDialogue {dialogue.original_id or dialogue.dialogue_id}"
        yield from map(_turn, dialogue.turns[:_SHOWN_TURNS])
        if more := dialogue.turns[_SHOWN_TURNS:]:
            yield f"  and {len(more):,} more turns"


def _joined_up(dialogues: Sequence[Dialogue], file_order: Mapping[int, int]) -> Iterator[Dialogue]:
    """A dialogue may go on in the next file."""
    for family in dict.fromkeys(dialogue.family for dialogue in dialogues):
        members = [dialogue for dialogue in dialogues if dialogue.family == family]
        yield from reconcile_family(family, members, file_order, False) if family else members


def read_sample(
    chunks: Iterator[bytes | None], file: InputFile, settings: Ingest, most_rows: int | None = None
) -> Sample:
    reading, stream = read_file(chunks, file, settings, file.scope)
    records = list(islice(stream, most_rows))
    evidence = DateEvidence(
        sum(bool(r.month_first and not r.day_first) for r in records),
        sum(bool(r.day_first and not r.month_first) for r in records),
        sum(bool(r.month_first and r.day_first and r.month_first != r.day_first) for r in records),
    )
    day_first = is_day_first(evidence, evidence, settings.day_first, file.path)
    facts = FileFacts(sum(not (r.dialogue or r.post_id or r.skipped) for r in records), day_first=day_first)
    placed = sorted((record for record in records if record.dialogue), key=lambda record: record[:4])
    dialogues = list(build_dialogues(iter(placed), {file.scope: file}, {file.scope: facts}, settings))
    dialogues.sort(key=lambda dialogue: min((turn.origin.line or 0 for turn in dialogue.turns), default=0))
    dialogues += build_branches(_in_trees(records, day_first), settings.max_dialogue_turns)
    return Sample(reading, records, dialogues, day_first)


def _chunks(path: Path, file: InputFile) -> Iterator[bytes | None]:
    if file.suffix in WORKBOOKS:
        yield path.read_bytes()
    elif not file.is_text:
        import pyarrow.parquet as pq

        rows = (row for batch in pq.ParquetFile(path).iter_batches(1000) for row in batch.to_pylist())
        yield from (json.dumps(row, default=str).encode() for row in rows)
    else:
        opened = {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File}.get(path.suffix.lower())
        with opened(path) if opened else path.open("rb") as lines:
            yield from (line.removesuffix(b"\n") for line in lines)


def _in_trees(records: Sequence[Record], day_first: bool | None) -> Iterator[Post]:
    posts = {record.post_id: record for record in records if record.post_id}
    trees = {post_id: [post_id] for post_id in posts}
    for post_id, record in posts.items():
        if record.parent_id in posts and trees[post_id] is not trees[record.parent_id]:
            smaller, larger = sorted((trees[post_id], trees[record.parent_id]), key=len)
            larger += smaller
            trees |= dict.fromkeys(smaller, larger)
    for name, members in {tree[0]: tree for tree in trees.values()}.items():
        for post_id in members:
            r = posts[post_id]
            parent = posts[r.parent_id].turn_key if r.parent_id in posts and r.parent_id != post_id else None
            post = Post(name, str(r.turn_key), parent, post_id, None, r.speaker, r.text, r.given_label, r.role)
            yield post._replace(sent_at=sent_at(r, day_first), attributes=r.attributes)


def _describe(name: str, sample: Sample) -> Iterator[str]:
    records, dialogues = sample.records, [dialogue for dialogue in sample.dialogues if dialogue.turns]
    yield name
    yield f"  format: {sample.reading.format}"
    yield from (f"  {part}: {column}" for part, column in sample.reading.columns.items())
    yield f"  roles: {_roles([turn for dialogue in dialogues for turn in dialogue.turns])}"
    if sample.day_first is None:
        yield f"  dates: the day or the month could be first. {DAY_FIRST_ADVICE}"
    ids = {record.post_id for record in records}
    counts = {
        "dialogue(s)": len(dialogues),
        "of one turn": sum(len(dialogue.turns) == 1 for dialogue in dialogues),
        "missing parents": sum(bool(record.parent_id) and record.parent_id not in ids for record in records),
        **Counter(f"skipped {record.skipped}" for record in records if record.skipped),
        **Counter(f"rejected ({reason})" for _, reason in sample.rejects),
    }
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "nothing"
    yield f"  in {'the first ' * (len(records) == _MOST_ROWS)}{len(records):,} rows: {found}"


def _roles(turns: Sequence[Turn]) -> str:
    speakers = Counter(turn.speaker for turn in turns if turn.role == "assistant")
    if speakers:
        names = ", ".join(str(name) for name, _ in speakers.most_common(5))
        return f"the assistant is {names}{', ...' * (len(speakers) > 5)}"
    return "none stated. Ingest looks for accounts that answer many people; ingest.assistants names them."


def _turn(turn: Turn) -> str:
    about = [turn.role, f"{turn.sent_at:%Y-%m-%d %H:%M}" if turn.sent_at else None, turn.given_label, turn.attributes]
    details = f" ({', '.join(filter(None, about))})" if any(about) else ""
    return f"  {turn.turn_index} {turn.speaker or '(unknown)'}{details}: {(turn.text or '')[:300]}"
