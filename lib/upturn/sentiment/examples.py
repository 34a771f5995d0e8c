"""Labelled texts for training the predictor: reading them, and splitting them with no leaks."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from upturn.config import TrainSentiment
from upturn.errors import UpturnError, first_line
from upturn.labels import LABELS, Label, label_from_name, label_from_stars
from upturn.sentiment.model_input import split_turn
from upturn.text.cleaning import clean_text
from upturn.text.delimited import (
    Header,
    column_key,
    find_header,
    header_candidates,
    matching_keys,
    peek,
    read_rows,
    with_mac_lines,
)

_TEXT_NAMES = ("text", "content", "review", "reviewtext", "tweet", "sentence", "utterance")
_STAR_NAMES = ("stars", "star", "score", "rating")
_LABEL_NAMES = ("sentiment", "label", *_STAR_NAMES)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_ESCAPED_QUOTE = re.compile(r'\\"+')


class Example(NamedTuple):
    text: str
    label: Label


@dataclass
class Splits:
    train: list[Example] = field(default_factory=list)
    validation: list[Example] = field(default_factory=list)
    test: list[Example] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)


def load_splits(files: Sequence[Path], test_files: Sequence[Path], settings: TrainSentiment) -> Splits:
    """Split by a hash of each distinct text, so that no text is in two splits."""
    splits = Splits()
    given_test = _distinct(test_files, settings, splits.dropped)
    splits.test += given_test.values()
    test_share = 0 if test_files else settings.test_share
    for key, example in _distinct(files, settings, splits.dropped).items():
        digest = hashlib.sha256(f"{settings.seed}:{key}".encode()).digest()
        place = int.from_bytes(digest[:8]) / 2**64
        if key in given_test:
            splits.dropped["also in the test files"] += 1
        elif place < test_share:
            splits.test.append(example)
        elif place < test_share + settings.validation_share:
            splits.validation.append(example)
        else:
            splits.train.append(example)

    absent = [label for label in LABELS if all(example.label != label for example in splits.train)]
    if absent:
        raise UpturnError(f"The training files have no {' or '.join(absent)} text; all three classes are needed.")
    if not splits.validation or not splits.test:
        raise UpturnError(
            "Too few texts to hold any out. Add more, or raise train_sentiment.validation_share and .test_share."
        )
    return splits


def _distinct(files: Sequence[Path], settings: TrainSentiment, dropped: Counter[str]) -> dict[str, Example]:
    """One example for each text, with the label that most of its copies have."""
    copies: dict[str, list[Example]] = defaultdict(list)
    for file in files:
        for raw, label in _read_file(file, settings):
            # Exports of tweets often spell characters out, as in `\u002c`.
            unescaped = _ESCAPED_QUOTE.sub('"', _ESCAPE.sub(lambda match: chr(int(match[1], 16)), raw))
            _, text = split_turn(clean_text(unescaped))
            if text and label:
                copies[re.sub(r"\W+", "", text).casefold() or text].append(Example(text, label))
            else:
                dropped["no text or no known label"] += 1

    distinct = {}
    for key, examples in copies.items():
        (label, votes), *others = Counter(example.label for example in examples).most_common()
        if others and others[0][1] == votes:
            dropped["conflicting labels"] += len(examples)
        else:
            distinct[key] = Example(examples[0].text, label)
            dropped["duplicates"] += len(examples) - 1
    return distinct


def _read_file(file: Path, settings: TrainSentiment) -> list[tuple[str, Label | None]]:
    try:
        with file.open(encoding="utf-8-sig", newline="\n") as handle:
            lines = list(with_mac_lines(handle))
        pairs = list((_json_pairs if file.suffix.lower() == ".jsonl" else _delimited_pairs)(lines, settings))
    except (OSError, ValueError) as error:
        raise UpturnError(f"Cannot read {file}: {first_line(error)}") from None
    if not any(label for _, label in pairs):
        raise UpturnError(
            f"{file} has no texts labelled negative, neutral or positive, or with 1 to 5 stars. If its columns "
            "have unusual names, set train_sentiment.text_column and train_sentiment.label_column."
        )
    return pairs


class _Layout(NamedTuple):
    text: int
    label: int
    stars: bool

    def pairs(self, rows: list[list[str]]) -> Iterator[tuple[str, Label | None]]:
        whole = [row for row in rows if len(row) > max(self.text, self.label)]
        yield from [("", None)] * (len(rows) - len(whole))
        values = {row[self.label].strip() for row in whole}
        # Class numbers such as 0, 1, 2 are not stars, and their order is not ours to guess.
        are_stars = "0" not in values and (self.stars or bool(values & {"4", "5"}))
        read: Callable[[str], Label | None] = label_from_stars if are_stars else label_from_name
        yield from ((row[self.text], read(row[self.label])) for row in whole)


def _named_layout(names: list[str], settings: TrainSentiment) -> _Layout | None:
    keys = [column_key(name) for name in names]
    texts = matching_keys(keys, _TEXT_NAMES, settings.text_column)
    labels = matching_keys(keys, _LABEL_NAMES, settings.label_column)
    return _Layout(keys.index(texts[0]), keys.index(labels[0]), labels[0] in _STAR_NAMES) if texts and labels else None


def _json_pairs(lines: list[str], settings: TrainSentiment) -> Iterator[tuple[str, Label | None]]:
    records = [record for line in lines if line.strip() and isinstance(record := json.loads(line), dict)]
    names = list(dict.fromkeys(name for record in records for name in record))
    if layout := _named_layout(names, settings):
        rows = [["" if record.get(name) is None else str(record[name]) for name in names] for record in records]
        yield from layout.pairs(rows)


def _delimited_pairs(lines: list[str], settings: TrainSentiment) -> Iterator[tuple[str, Label | None]]:
    head, _ = peek(lines)
    header = find_header(head, lambda names: _named_layout(names, settings) is not None)
    if header and (layout := _named_layout(header.names, settings)):
        yield from layout.pairs([row.cells for row in read_rows(lines, header)])
        return
    # With no header, the label is the column that names a class, and the text is the longest other one.
    for first in header_candidates(head):
        labels = [index for index, cell in enumerate(first.names) if label_from_name(cell)]
        if labels and len(first.names) > 1:
            rows = [row.cells for row in read_rows(lines, Header(first.line - 1, first.delimiter, first.names))]
            others = [index for index in range(len(first.names)) if index != labels[0]]
            text = max(others, key=lambda index: sum(len(row[index].split()) for row in rows if len(row) > index))
            yield from _Layout(text, labels[0], stars=False).pairs(rows)
            return
