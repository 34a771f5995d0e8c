"""`threads`: posts that name the post they answer, in flat rows or as Twitter's API returns them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from upturn.ingest.columns import Layout
from upturn.ingest.entries import GONE, Entry, Row, as_id, id_problem
from upturn.ingest.extras import Extras
from upturn.ingest.roles import stated_role
from upturn.labels import label_from_name

_TWITTER_ONLY = ("referenced_tweets", "edit_history_tweet_ids", "id_str", "referenced_tweets.replied_to.id")
_RETWEET_MARKS = ("retweetedstatus", "referencedtweetsretweetedid", "retweetedstatusid")
# Reddit writes a parent's id with its kind in front, and a post's own id without.
_REDDIT_KIND = re.compile(r"^t[13]_(?=[0-9a-z]+$)")
_ID = re.compile(r"(?=.*\d)[\w-]+")


def matches(layout: Layout) -> bool:
    return bool(
        layout.candidates("post_id") and (layout.candidates("parent_id") or layout.among([*_TWITTER_ONLY, "selftext"]))
    )


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    layout.require("post_id")
    is_tweet = bool(layout.among([*_TWITTER_ONLY, "full_text"]))
    is_reddit = bool(layout.among(["selftext"]))
    text = layout.require("text") if layout.chosen.text or not (is_tweet or is_reddit) else None
    layout.use("text", text or next(iter(layout.among(["full_text", "text", "selftext"])), None))
    # In JSON a post that answers nothing may simply lack the key, in every row that was sampled.
    if layout.chosen.parent_id or not (is_tweet or is_reddit or layout.among(["author_id"])):
        layout.require("parent_id")
    ids, parents = layout.candidates("post_id"), layout.candidates("parent_id")
    speaker, label = layout.find("speaker") or "", layout.find("label") or ""
    layout.use("parent_id", next(iter(parents + layout.among(["referenced_tweets"])), None))
    # Tweets differ in which of its ids and names their `user` object has.
    speakers = [speaker, *(key for key in layout.candidates("speaker") if key in map(layout.key, layout.paths))]
    roles, extras = layout.role_columns(), Extras(layout, sample)
    # An archive holds one person's tweets, and does not say whose.
    owner = "me" if layout.path.lower().endswith(".js") else None
    for line, values, original, problem in rows:
        post_id = _first_id(values, ids)
        parent_id = _first_id(values, parents) or _replied_to(values)
        unplaced = id_problem(post_id, parent_id) or (None if post_id else "no post id")
        # A broken row still links its replies to its parent, if its id looks like one.
        if unplaced or (problem and not _ID.fullmatch(f"{post_id}{parent_id or ''}")):
            yield Entry(line, original, problem=problem or unplaced)
            continue
        if _is_retweet(values, is_tweet):
            yield Entry(line, original, skipped="retweets")
            continue
        role = stated_role(values, roles)
        yield Entry(
            line,
            original,
            values.get(text) if text else _whole_text(values),
            speaker=_first_id(values, speakers) if speaker else role or owner,
            label=label_from_name(str(values.get(label))),
            post_id=post_id,
            parent_id=parent_id,
            problem=problem,
            role=role,
            time=extras.time(values),
            attributes=extras.attributes(values),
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


def _whole_text(tweet: dict[str, Any]) -> Any:
    """`text` is cut short in a long tweet, and each version of the API keeps the rest elsewhere."""
    if "selftext" in tweet:
        # A Reddit submission.
        return " ".join(str(part) for part in (tweet.get("title"), tweet["selftext"]) if part and part not in GONE)
    for outer, inner in (("notetweet", "text"), ("extendedtweet", "full_text")):
        if isinstance(longer := tweet.get(outer), dict) and longer.get(inner):
            return longer[inner]
    return tweet.get("fulltext") or tweet.get("text") or tweet.get("body")


def _is_retweet(values: dict[str, Any], is_tweet: bool) -> bool:
    references = values.get("referencedtweets")
    if isinstance(references, list) and any(
        isinstance(each, dict) and each.get("type") == "retweeted" for each in references
    ):
        return True
    return any(map(values.get, _RETWEET_MARKS)) or (is_tweet and str(_whole_text(values)).startswith("RT @"))
