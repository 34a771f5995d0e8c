"""Which of a file's columns plays which part."""

from collections.abc import Sequence

from upturn.config import Columns
from upturn.errors import UpturnError
from upturn.ingest.roles import FLAGS, ROLE_COLUMNS
from upturn.text.delimited import column_key, matching_keys

TURN_NUMBERS = (
    *("turn_index", "turn", "turn_number", "turn_no", "turn_num", "turn_idx", "utterance_index", "utterance_idx"),
    *("message_index", "position", "sequence", "seq", "order"),
)
TURN_IDS = ("turn_id", "utterance_id")
TIMES = ("timestamp", "created_at", "sent_at", "datetime", "time", "ts")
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
        *("agent", "user_id", "username", "user", "name"),
    ),
    "text": ("text", "full_text", "utterance", "content", "message", "body", "tweet", "value"),
    "role": (*FLAGS, *ROLE_COLUMNS),
    "label": ("given_label", "sentiment", "label"),
    "messages": ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "utterances", "chat"),
    "post_id": ("post_id", "tweet_id", "id_str", "status_id", "comment_id", "message_id", "id"),
    "parent_id": (
        *("parent_id", "in_response_to_tweet_id", "in_reply_to_status_id_str", "in_reply_to_status_id"),
        *("in_reply_to_tweet_id", "in_reply_to_id", "in_reply_to", "reply_to_id", "reply_to", "parent"),
    ),
}
# A wrong guess at these would give a wrong corpus, so two candidates are a question for the user.
_NEVER_GUESSED = ("dialogue_id", "text")


class Layout:
    """A file's column names, seen through the user's `ingest.columns`."""

    def __init__(self, names: Sequence[str], chosen: Columns) -> None:
        self.names = [name for name in names if name.strip()]
        self.keys = [column_key(name) for name in self.names]
        self.chosen = chosen

    def among(self, names: Sequence[str]) -> list[str]:
        """The keys of those of `names` that the file has, in that order."""
        return matching_keys(self.keys, names)

    def candidates(self, part: str) -> list[str]:
        return matching_keys(self.keys, USUAL_NAMES[part], getattr(self.chosen, part))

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
        return found[0]

    def role_columns(self) -> list[str]:
        """Where the speaker's own name is the role, the dialogue as a whole decides."""
        if self.chosen.role:
            self.find("role")
            return self.candidates("role")
        return [key for key in self.candidates("role") if key not in self.candidates("speaker")[:1]]

    def require(self, part: str) -> str:
        if key := self.find(part):
            return key
        raise UpturnError(f"there is no {part} column; {self}. Name it with --set ingest.columns.{part}=NAME.")

    def __str__(self) -> str:
        return f"its columns are {', '.join(repr(name[:40]) for name in self.names[:25]) or 'none'}"
