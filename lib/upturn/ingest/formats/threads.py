"""`threads`: posts that name the post they answer, in flat rows or as Twitter's API returns them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from upturn.ingest.columns import Layout
from upturn.ingest.entries import Entry, Row, as_id, id_problem
from upturn.ingest.roles import stated_role
from upturn.labels import label_from_name

_TWITTER_ONLY = ("referenced_tweets", "edit_history_tweet_ids", "id_str")
# Reddit writes a parent's id with its kind in front, and a post's own id without.
_REDDIT_KIND = re.compile(r"^t[13]_(?=[0-9a-z]{4,}$)")
_ID = re.compile(r"(?=.*\d)[\w-]+")


def matches(layout: Layout) -> bool:
    return bool(layout.candidates("post_id") and (layout.candidates("parent_id") or layout.among(_TWITTER_ONLY)))


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    layout.require("post_id")
    is_tweet = bool(layout.among([*_TWITTER_ONLY, "full_text"]))
    text = layout.require("text") if layout.chosen.text or not is_tweet else None
    # In JSON a post that answers nothing may simply lack the key, in every row that was sampled.
    if layout.chosen.parent_id or not (is_tweet or layout.among(["author_id"])):
        layout.require("parent_id")
    ids, parents = layout.candidates("post_id"), layout.candidates("parent_id")
    speaker, label = layout.find("speaker") or "", layout.find("label") or ""
    roles = layout.role_columns()
    for line, values, original, problem in rows:
        post_id = _first_id(values, ids)
        parent_id = _first_id(values, parents) or _replied_to(values)
        unplaced = id_problem(post_id, parent_id) or (None if post_id else "no post id")
        # A broken row still links its replies to its parent, if its id looks like one.
        if unplaced or (problem and not _ID.fullmatch(f"{post_id}{parent_id or ''}")):
            yield Entry(line, original, problem=problem or unplaced)
            continue
        role = stated_role(values, roles)
        yield Entry(
            line,
            original,
            values.get(text) if text else _whole_tweet(values),
            speaker=_author(values.get(speaker)) if speaker else role,
            label=label_from_name(str(values.get(label))),
            post_id=post_id,
            parent_id=parent_id,
            problem=problem,
            role=role,
        )


def _first_id(values: dict[str, Any], keys: list[str]) -> str | None:
    return next((_REDDIT_KIND.sub("", found) for key in keys if (found := as_id(values.get(key)))), None)


def _replied_to(tweet: dict[str, Any]) -> str | None:
    """Quotes and retweets refer to tweets too, but do not answer them."""
    references = tweet.get("referencedtweets")
    for reference in references if isinstance(references, list) else ():
        if isinstance(reference, dict) and reference.get("type") == "replied_to":
            return as_id(reference.get("id"))
    return as_id(tweet.get("inreplytostatusidstr") or tweet.get("inreplytostatusid"))


def _whole_tweet(tweet: dict[str, Any]) -> Any:
    """`text` is cut short in a long tweet, and each version of the API keeps the rest elsewhere."""
    for outer, inner in (("notetweet", "text"), ("extendedtweet", "full_text")):
        if isinstance(longer := tweet.get(outer), dict) and longer.get(inner):
            return longer[inner]
    return tweet.get("fulltext") or tweet.get("text")


def _author(value: Any) -> str | None:
    if isinstance(value, dict):
        value = next((value[key] for key in ("id_str", "id", "screen_name", "username") if value.get(key)), None)
    return as_id(value)
