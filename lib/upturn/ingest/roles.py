"""Who is the helper: from a column that says so, from `ingest.assistants`, or from speakers' names."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from upturn.text.delimited import column_key

USER, ASSISTANT = "user", "assistant"
# Stated for every turn by `ingest.assistants=none`.
EQUAL = "none"

_USER_WORDS = {
    *("user", "usr", "enduser", "human", "customer", "client", "seeker", "visitor", "guest", "caller", "patient"),
    *("prompter", "requester", "contact", "lead", "inbound", "incoming"),
}
_ASSISTANT_WORDS = {
    *("assistant", "agent", "admin", "bot", "chatbot", "system", "sys", "supporter", "support", "operator", "helper"),
    *("counselor", "counsellor", "therapist", "advisor", "adviser", "representative", "staff", "teammate"),
    *("gpt", "chatgpt", "outbound", "outgoing"),
}
# These could be anyone's first name, so they count only as the whole of a value.
_WHOLE_NAMES = {"ai": ASSISTANT, "model": ASSISTANT, "rep": ASSISTANT, "bing": ASSISTANT, "bard": ASSISTANT}
_YES, _NO = {"true", "yes", "y", "t", "1"}, {"false", "no", "n", "f", "0"}

ROLE_COLUMNS = (
    "role",
    "speaker_role",
    "author_role",
    "sender_role",
    "author_type",
    "sender_type",
    "speaker_type",
    "user_type",
    "direction",
)
# What yes and no mean in each. That someone is no bot leaves their role open.
FLAGS: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(
        ("inbound", "is_inbound", "incoming", "is_customer", "from_customer", "is_user"), (USER, ASSISTANT)
    ),
    **dict.fromkeys(("outbound", "is_outbound"), (ASSISTANT, USER)),
    **dict.fromkeys(("is_agent", "from_agent", "is_assistant", "is_staff", "is_bot"), (ASSISTANT, None)),
}
_FLAG_KEYS = {column_key(name): meaning for name, meaning in FLAGS.items()}


def stated_role(values: Mapping[str, Any], columns: Sequence[str]) -> str | None:
    """The role that a row gives in the first of these columns to give one. An unknown flag marks the assistant."""
    for key in columns:
        value = str(values.get(key)).strip().lower().removesuffix(".0")
        if value in _YES or value in _NO:
            role = (
                None if key in map(column_key, ROLE_COLUMNS) else _FLAG_KEYS.get(key, (ASSISTANT, USER))[value in _NO]
            )
        else:
            role = role_of_name(value)
        if role:
            return role
    return None


def chosen_role(speaker: str | None, stated: str | None, assistants: Sequence[str]) -> str | None:
    """`ingest.assistants` goes over what the input says."""
    if not assistants:
        return stated
    names = [name.casefold() for name in assistants]
    if names == [EQUAL]:
        return EQUAL
    return ASSISTANT if speaker and speaker.casefold() in names else stated or USER


@lru_cache(maxsize=4096)
def role_of_name(name: str) -> str | None:
    """`Customer`, `agent_7` and `Support Team` are roles. `user123` is somebody's handle."""
    words = re.findall(r"[^\W_]+", name.lower())
    if (whole := "".join(words)) in _USER_WORDS:
        return USER
    return ASSISTANT if _ASSISTANT_WORDS.intersection(words[:1] + words[-1:]) else _WHOLE_NAMES.get(whole)


def are_named_by_role(speakers: Sequence[str]) -> bool:
    """Of a file's turns. One `Customer` in a TV script is a character, and `agent_1` and `agent_2` alone are equals."""
    roles = list(map(role_of_name, speakers))
    return 5 * sum(map(bool, roles)) >= len(roles) and (len(set(roles)) > 1 or len(set(speakers)) == 1)


def dialogue_roles(speakers: Sequence[str | None], stated: Sequence[str | None]) -> list[str | None] | None:
    """Each turn's role, or None if nothing here tells. Once one side is known, everyone else is the other."""
    if EQUAL in stated:
        return [None] * len(speakers)
    if not any(stated):
        return None
    known = {speaker: role for speaker, role in zip(speakers, stated, strict=True) if speaker and role}
    others = USER if ASSISTANT in stated else ASSISTANT
    return [role or (speaker and known.get(speaker, others)) for speaker, role in zip(speakers, stated, strict=True)]
