"""Every table's definition. Schemas, comments and the table reference all come from here."""

from dataclasses import dataclass
from typing import NamedTuple

FORMAT_VERSION = 1


class Field(NamedTuple):
    name: str
    type: str
    comment: str


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    fields: tuple[Field, ...]


TABLES: dict[str, Table] = {}


def _table(name: str, comment: str, *fields: tuple[str, str, str]) -> Table:
    TABLES[name] = Table(name, comment, tuple(Field(*field) for field in fields))
    return TABLES[name]


_SOURCE = ("source", "string", "The input's name: its file's, its folder's, or `ingest.source`")
_DIALOGUE = ("dialogue_id", "string", "A hash of the dialogue as first stored; unique in the warehouse")
_INDEX = ("turn_index", "int", "From 0. A missing number is a rejected turn")
_SPEAKER = ("speaker", "string", "The input's name for the speaker; A and B in turn where it has none")
_TEXT = ("text", "string", "The cleaned text")
_GIVEN = ("given_label", "string", "The input's own sentiment label, if any")
_PROBABILITIES = (
    ("p_negative", "float", "The classifier's probability of negative"),
    ("p_neutral", "float", "The classifier's probability of neutral"),
    ("p_positive", "float", "The classifier's probability of positive"),
)
_KIND = ("kind", "string", "`adjacent` (the next turn) or `same_speaker` (that speaker's next turn)")
_FROM_LABEL = ("from_label", "string", "The earlier turn's label")
_TO_LABEL = ("to_label", "string", "The later turn's label")

TURNS = _table(
    "turns",
    "One row for each turn of each dialogue",
    _SOURCE,
    _DIALOGUE,
    _INDEX,
    _SPEAKER,
    _TEXT,
    _GIVEN,
    ("original_id", "string", "The input's own id for the dialogue; for a thread, its first post's"),
    ("post_id", "string", "The input's own id for the post, in threads"),
    (
        "turn_key",
        "string",
        "The turn's identity. Branches of a thread share the keys of the turns that they share",
    ),
)
REJECTS = _table(
    "rejects",
    "One row for each input row that was set aside",
    _SOURCE,
    ("location", "string", "File and line"),
    ("reason", "string", "Why it was set aside"),
    ("raw", "string", "The row as it was read, up to 10,000 characters"),
    ("dialogue_id", "string", "The dialogue that lost this turn, where that is known"),
)
POSTS = _table(
    "posts",
    "One row for each post of each `threads` file, kept so that later replies find their parents",
    _SOURCE,
    ("post_id", "string", "The input's id for the post"),
    ("parent_id", "string", "The input's id for the post that it answers"),
    ("speaker", "string", "The author"),
    ("text", "string", "The cleaned text; null if the post was rejected"),
    _GIVEN,
    ("turn_key", "string", "A hash of the post"),
    ("file", "bigint", "A hash of the path of its file"),
    ("arrival", "int", "Counts the ingests that brought posts"),
)
INPUT_FILES = _table(
    "input_files",
    "One row for each file that has been read, so that it is not read again",
    ("file_key", "string", "A hash of the path, size and modification time, and of the ingest settings"),
    _SOURCE,
    ("path", "string", "Where the file was; null once its source is forgotten"),
    ("bytes", "bigint", "Its size"),
)
FORGOTTEN = _table(
    "forgotten",
    "One row for each turn that `upturn forget` removed, so that it is not ingested again. Holds only hashes",
    _DIALOGUE,
    _INDEX,
    ("turn_key", "string", "The turn's key"),
    ("is_last", "boolean", "Whether it was the dialogue's last turn"),
)
SENTIMENT_SCORES = _table(
    "sentiment_scores",
    "One row for each model and distinct text: the inference that has been paid for",
    ("model_key", "string", "A hash of the model's weights, tokenizer, classes and token limit"),
    ("text_key", "string", "A hash of the text as the classifier read it"),
    *_PROBABILITIES,
)
TURN_SENTIMENT = _table(
    "turn_sentiment",
    "One row for each turn: both voters, and the vote",
    _DIALOGUE,
    _INDEX,
    _SPEAKER,
    ("model_label", "string", "The classifier's label; null for a turn with no words"),
    *_PROBABILITIES,
    ("emoji", "string", "The turn's most frequent emoji, folded"),
    ("emoji_label", "string", "The mapper's label; null with no emoji, or one that abstains"),
    ("label", "string", "The vote: `negative`, `neutral`, `positive` or null"),
    (
        "label_source",
        "string",
        "`both`, `model`, `emoji` or `given`; with no label, `disagreed`, `unsure` or `no_vote`",
    ),
)
TRANSITIONS = _table(
    "transitions",
    "One row for each pair of labelled turns",
    _DIALOGUE,
    _KIND,
    ("from_turn", "int", "The earlier turn's index"),
    ("to_turn", "int", "The later turn's index"),
    _FROM_LABEL,
    _TO_LABEL,
    ("is_pt", "boolean", "Whether this speaker's mood rose after someone else's reply"),
    ("to_turn_key", "string", "The later turn's key; equal in branches that share this pair"),
)
TRANSITION_MATRIX = _table(
    "transition_matrix",
    "One row for each cell of the transition matrices",
    ("corpus", "string", "`all` dialogues, or the `pt` ones"),
    _KIND,
    _FROM_LABEL,
    _TO_LABEL,
    ("count", "bigint", "Pairs in this cell. One that branches share counts once"),
    ("probability", "double", "The cell's share of its row; null if the row is empty"),
)
PT_DIALOGUES = _table(
    "pt_dialogues",
    "One row for each dialogue in which someone's mood rises",
    _SOURCE,
    _DIALOGUE,
    (
        "turns",
        "array<struct<turn_index:int,speaker:string,text:string,label:string,brought_rise:boolean>>",
        "All its turns, in order. `brought_rise` marks the reply just before a rise",
    ),
)
RUNS = _table(
    "runs",
    "One row for each run of a stage",
    ("run_id", "string", "Shared by the stages of one command"),
    ("stage", "string", "The stage's name"),
    ("status", "string", "`succeeded`, `unchanged`, `failed`, `running` or `interrupted`"),
    ("started_at", "timestamp", "When it began"),
    ("finished_at", "timestamp", "When it ended"),
    ("settings", "string", "The stage's settings as JSON, without secrets"),
    ("tables_read", "map<string,bigint>", "The Delta version of each table that it read"),
    ("tables_written", "map<string,bigint>", "The Delta version of each table that it left"),
    ("counts", "map<string,bigint>", "What it counted"),
    ("error", "string", "Why it failed"),
    ("upturn_version", "string", "The release that ran it"),
)
LEASES = _table(
    "leases",
    "Heartbeats of the run that is writing. Only warehouses that are not local folders have this table",
    ("run_id", "string", "The run"),
    ("beat", "bigint", "Rises while the run lives; -1 once it has let go"),
)
