"""Which of a file's columns plays which part."""

from collections.abc import Sequence

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest.roles import FLAGS, ROLE_COLUMNS
from upturn.text.delimited import column_key, matching_keys

TURN_NUMBERS = (
    *("turn_index", "turn", "turn_number", "turn_no", "turn_num", "turn_idx", "utterance_index", "utterance_idx"),
    *("message_index", "position", "sequence", "seq", "order"),
)
TURN_IDS = ("turn_id", "utterance_id")
# Columns of these names often hold something else, and count only if they hold times.
RARER_TIMES = (
    *("date", "created", "created_utc", "created_date", "create_time", "created_time", "timestamp_ms", "message_date"),
    *("message_time", "sent", "date_sent", "posted_at"),
)
TIMES = ("timestamp", "created_at", "sent_at", "datetime", "time", "ts", *RARER_TIMES)
CONTEXTS = ("context", "history", "prompt")
RESPONSES = ("response", "reply", "completion")

# The first name of each part is upturn's own.
USUAL_NAMES = {
    "dialogue_id": (
        *("dialogue_id", "dialog_id", "conversation_id", "conv_id", "convo_id", "chat_id", "session_id"),
        *("thread_id", "dialogue", "dialog", "conversation"),
    ),
    "turn_index": (*TURN_NUMBERS, *TURN_IDS, *TIMES),
    "speaker": (
        *("speaker", "speaker_id", "speaker_idx", "speaker_name", "author_id", "author", "role", "from", "sender"),
        *("agent", "user.id_str", "user_id", "username", "user", "name", "user.screen_name", "author.name"),
        *("author.username", "sender.id", "sender.name", "from.id", "from.name"),
    ),
    "text": ("text", "full_text", "utterance", "content", "message", "body", "tweet", "value"),
    "sent_at": TIMES,
    "role": (*FLAGS, *ROLE_COLUMNS),
    "label": ("given_label", "sentiment", "label"),
    "messages": ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "utterances", "chat"),
    "post_id": ("post_id", "tweet_id", "id_str", "status_id", "comment_id", "message_id", "id"),
    "parent_id": (
        *("parent_id", "in_response_to_tweet_id", "in_reply_to_status_id_str", "in_reply_to_status_id"),
        *("in_reply_to_tweet_id", "in_reply_to_id", "in_reply_to", "reply_to_id", "reply_to", "parent"),
        "referenced_tweets.replied_to.id",
    ),
}
# These count only where a file has none of the names above.
_RARER_NAMES = {
    "dialogue_id": ("ticket_id", "case_id", "call_id", "interaction_id", "ticket"),
    "text": ("plain_body", "message_text", "body_text", "comment", "html_body", "body_html", "html"),
}
# A wrong guess at these would give a wrong corpus, so two candidates are a question for the user.
_NEVER_GUESSED = ("dialogue_id", "text")


_KNOWN = {name for names in (*USUAL_NAMES.values(), *_RARER_NAMES.values()) for name in names}


def usual_names(part: str) -> tuple[str, ...]:
    return (*USUAL_NAMES[part], *_RARER_NAMES.get(part, ()))


class Layout:
    """A file's column names, seen through the user's settings. A nested one is a path, such as `author.name`."""

    def __init__(self, names: Sequence[str], settings: Ingest, path: str = "") -> None:
        self.names = [name for name in names if name.strip()]
        self.settings, self.chosen, self.path = settings, settings.columns, path
        self._asked = {*filter(None, vars(self.chosen).values()), *settings.keep}
        self._unfolded = self._outranked()
        self.keys = [self.key(name) for name in self.names]
        # The column that each part was read from, as the file spells it.
        self.used: dict[str, str] = {}

    def key(self, name: str) -> str:
        """What a row holds this column under."""
        return f"={name}" if name in self._unfolded else column_key(name)

    @property
    def paths(self) -> list[str]:
        """The nested names that are worth looking up in each row."""
        known = {column_key(name) for name in (*_KNOWN, *self._asked)}
        return [name for name in self.names if "." in name and column_key(name) in known]

    def use(self, part: str, key: str | None) -> str:
        if key in self.keys:
            self.used[part] = self.names[self.keys.index(key)]
        return key or ""

    def kept(self) -> dict[str, str]:
        """The keys of the columns in `ingest.keep`, by the names given there."""
        if missing := [name for name in self.settings.keep if self.key(name) not in self.keys]:
            raise UpturnError(f"ingest.keep names {missing[0]!r}, but {self}.")
        return {name: self.key(name) for name in self.settings.keep}

    def _outranked(self) -> set[str]:
        """Where names such as `author_id` and `author.id` fold to one key, the one that is spelled exactly keeps it."""

        def rank(name: str) -> tuple[bool, bool, bool]:
            return name in self._asked, name in _KNOWN, "." not in name

        best: dict[str, tuple[bool, bool, bool]] = {}
        for name in self.names:
            best[column_key(name)] = max(rank(name), best.get(column_key(name), rank(name)))
        return {name for name in self.names if rank(name) < best[column_key(name)]}

    def among(self, names: Sequence[str]) -> list[str]:
        """The keys of those of `names` that the file has, in that order."""
        return list(dict.fromkeys(matching_keys(self.keys, names)))

    def candidates(self, part: str) -> list[str]:
        if chosen := getattr(self.chosen, part):
            return [key for key in [self.key(chosen)] if key in self.keys]
        return self.among(USUAL_NAMES[part]) or self.among(_RARER_NAMES.get(part, ()))[:1]

    def find(self, part: str) -> str | None:
        found, chosen = self.candidates(part), getattr(self.chosen, part)
        if not found:
            if chosen and chosen != "none":
                raise UpturnError(f"ingest.columns.{part} is {chosen!r}, but {self}.")
            return None
        rivals = [name for name, key in zip(self.names, self.keys, strict=True) if key in found]
        undecided = part in _NEVER_GUESSED and len(found) > 1 and found[0] != column_key(part)
        if undecided or self.keys.count(found[0]) > 1:
            raise UpturnError(
                f"{' or '.join(map(repr, rivals))} could each be the {part} column. "
                f"Choose with --set ingest.columns.{part}=NAME."
            )
        return self.use(part, found[0])

    def role_columns(self) -> list[str]:
        """Where the speaker's own name is the role, the dialogue as a whole decides."""
        if self.chosen.role:
            self.find("role")
            return self.candidates("role")
        found = [key for key in self.candidates("role") if key not in self.candidates("speaker")[:1]]
        self.use("role", next(iter(found), None))
        return found

    def require(self, part: str) -> str:
        if key := self.find(part):
            return key
        raise UpturnError(f"there is no {part} column; {self}. Name it with --set ingest.columns.{part}=NAME.")

    def __str__(self) -> str:
        return f"its columns are {', '.join(repr(name[:40]) for name in self.names[:25]) or 'none'}"
