"""The rows that an export could hold, before its filters. One that cannot be used has a `dropped` reason."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export
from upturn.export import examples
from upturn.export.examples import Message, Run
from upturn.export.similarity import signature
from upturn.export.splits import split_groups, split_of
from upturn.ingest.roles import ASSISTANT
from upturn.spark.rows import map_rows
from upturn.text.keys import key_of
from upturn.warehouse.views import RANKED_EXPANSIONS


class Candidate(NamedTuple):
    origin: str
    source: str
    dialogue_id: str
    split: str
    reply_turn: int | None
    dropped: str | None = None
    # A hash of its messages and its label.
    key: str | None = None
    messages: Sequence[tuple[str, str]] = ()
    brought_rise: Sequence[bool] = ()
    p_rise: float | None = None
    # False for a reply that brought a fall.
    label: bool = True
    # How sure the judge is of that label.
    strength: float | None = None
    # The assistant's turns, as they are stored.
    said: Sequence[str] = ()
    signature: Sequence[int] = ()
    reply_signature: Sequence[int] = ()


_SCHEMA = (
    "origin string, source string, dialogue_id string, split string, reply_turn int, dropped string, key string, "
    "messages array<struct<role string, content string>>, brought_rise array<boolean>, p_rise float, label boolean, "
    "strength float, said array<string>, signature array<int>, reply_signature array<int>"
)
_TURN = ["turn_index", "speaker", "role", "text"]


def from_replies(turns: DataFrame, replies: DataFrame) -> DataFrame:
    """`replies` have a `reply_turn`, a `label`, `p_rise`, `strength`, and whether each `is_wanted`."""
    marks = F.array_sort(F.collect_list(F.struct("reply_turn", "label", "p_rise", "strength", "is_wanted")))
    chosen = replies.groupBy("dialogue_id").agg(marks.alias("marks"))
    return (
        _whole_dialogues(turns.join(chosen, "dialogue_id", "left_semi"))
        .join(chosen, "dialogue_id", "inner")
        .withColumn("origin", F.lit("pt"))
    )


def from_sources(turns: DataFrame, sources: Sequence[str]) -> DataFrame:
    return _whole_dialogues(turns).where(F.col("source").isin(*sources)).withColumn("origin", F.lit("source"))


def from_expansions(expansions: DataFrame, rankings: DataFrame, turns: DataFrame, settings: Export) -> DataFrame:
    """Expansions that are warm, and that every ranker found faithful to their relation."""
    ranked = expansions.sparkSession.sql(RANKED_EXPANSIONS, expansions=expansions, rankings=rankings)
    chosen = ranked.where(
        F.col("label").isin(*settings.expansion_labels) & (F.col("true_rank") <= settings.max_true_rank)
    )
    with_turns = chosen.drop("source").join(_whole_dialogues(turns), "dialogue_id", "inner")
    answered = F.col("turn_index")
    context = F.filter("turns", lambda turn: turn["turn_index"].between(answered - F.size("context") + 1, answered))
    written = {"origin": F.lit("expansion"), "turns": context, "written": F.col("response")}
    return with_turns.withColumns(written).select("source", "dialogue_id", *written)


def _whole_dialogues(turns: DataFrame) -> DataFrame:
    return turns.groupBy("dialogue_id").agg(
        F.min_by("source", "turn_index").alias("source"), F.array_sort(F.collect_list(F.struct(*_TURN))).alias("turns")
    )


def candidates(parts: Sequence[DataFrame], turns: DataFrame, settings: Export) -> DataFrame:
    dialogues = parts[0]
    for part in parts[1:]:
        dialogues = dialogues.unionByName(part, allowMissingColumns=True)
    optional = [
        name if name in dialogues.columns else F.lit(None).cast("string").alias(name) for name in ("marks", "written")
    ]
    placed = dialogues.join(split_groups(turns), "dialogue_id", "inner").select(
        "origin", "source", "dialogue_id", "group", "turns", *optional
    )
    return map_rows(placed, partial(_shape, settings=settings), _SCHEMA)


def _shape(rows: Iterator[tuple[Any, ...]], settings: Export) -> Iterator[Candidate]:
    for origin, source, dialogue_id, group, turns, marks, written in rows:
        blank = Candidate(origin, source, dialogue_id, split_of(group, settings), None)
        if written:
            yield _expansion(blank, turns, written, settings)
        elif marks and (settings.kind == "preferences" or not settings.whole_dialogues):
            yield from _around_replies(blank, examples.runs_of(turns, settings), marks, settings)
        else:
            cut = examples.whole if settings.whole_dialogues else examples.two_sided
            rises = {mark["reply_turn"]: mark for mark in marks or () if mark["is_wanted"]}
            found = [
                _filled(blank, messages, rises)
                for messages in cut(examples.runs_of(turns, settings))
                if len(messages) > 1
            ]
            if marks and not rises:
                yield blank._replace(dropped="export.where")
            else:
                yield from found or [blank._replace(dropped="no reply to a user")]


def _around_replies(
    blank: Candidate, runs: list[Run], marks: list[dict[str, Any]], settings: Export
) -> Iterator[Candidate]:
    """A preference is one reply. A conversation ends on its last rise, and takes in that user's earlier ones."""
    places = {run.last: place for place, run in enumerate(runs[:-1])}
    wanted = {mark["reply_turn"]: mark for mark in marks if mark["is_wanted"]}
    covered: set[int] = set()
    for mark in reversed(marks):
        if (turn := mark["reply_turn"]) in covered or turn not in places:
            continue
        messages = examples.ending_on(runs, places[turn]) if turn in wanted else "export.where"
        if isinstance(messages, str):
            yield blank._replace(reply_turn=turn, dropped=messages)
        elif settings.kind == "preferences":
            yield _filled(blank._replace(label=mark["label"]), messages, {turn: mark})
        else:
            rises = {
                m.last_turn: wanted[m.last_turn] for m in messages if m.role == ASSISTANT and m.last_turn in wanted
            }
            covered |= rises.keys()
            yield _filled(blank, messages, rises)


def _expansion(blank: Candidate, turns: list[dict[str, Any]], written: str, settings: Export) -> Candidate:
    """The written reply is that of whoever spoke before the last speaker, as the prompt had it."""
    last = turns[-1]
    responder = next(
        (turn for turn in reversed(turns) if turn["speaker"] != last["speaker"]), {"speaker": "", "role": None}
    )
    is_helper = last["role"] is not None
    speaker = responder["speaker"] if responder["role"] != last["role"] or not is_helper else ""
    reply = {
        "turn_index": last["turn_index"] + 1,
        "speaker": speaker,
        "role": ASSISTANT if is_helper else None,
        "text": written,
    }
    runs = examples.runs_of([*turns, reply, last | {"turn_index": last["turn_index"] + 2}], settings)
    messages = "written for the user's side" if last["role"] == ASSISTANT else examples.ending_on(runs, len(runs) - 2)
    if isinstance(messages, str):
        return blank._replace(reply_turn=reply["turn_index"], dropped=messages)
    # Its context is the dialogue's, and that of eleven other expansions, so only the reply can be a duplicate.
    return (row := _filled(blank, messages, {}))._replace(signature=row.reply_signature)


def _filled(blank: Candidate, messages: list[Message], marks: dict[int, dict[str, Any]]) -> Candidate:
    texts, own = (
        [message.content for message in messages],
        [marks[m.last_turn] for m in messages if m.last_turn in marks],
    )
    replies = [message for message in messages if message.role == ASSISTANT] or messages
    return blank._replace(
        reply_turn=replies[-1].last_turn,
        key=key_of(blank.label, *texts),
        messages=[(message.role, message.content) for message in messages],
        brought_rise=[message.last_turn in marks and blank.label for message in messages],
        p_rise=max((mark["p_rise"] for mark in own if mark["p_rise"] is not None), default=None),
        strength=max((mark["strength"] for mark in own if mark["strength"] is not None), default=None),
        said=[text for message in replies for text in message.said],
        signature=signature(" ".join(texts), seed=blank.label),
        reply_signature=signature(replies[-1].content, seed=blank.label),
    )
