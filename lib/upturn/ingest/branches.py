"""One reply tree's posts in, a dialogue for each of its branches out. This runs on the executors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from upturn.ingest.turns import Dialogue, Origin, Turn, turns_of
from upturn.text.keys import key_of


class Post(NamedTuple):
    tree: str
    turn_key: str
    parent_key: str | None
    post_id: str
    source: str | None
    speaker: str | None
    # None for a post that was rejected or forgotten. It still links its replies to its parent.
    text: str | None
    given_label: str | None
    role: str | None = None
    # The stored dialogues that end in this post.
    ends: Sequence[str] | None = None
    # Whether it was part of a dialogue that has been forgotten, and of no other.
    is_closed: bool | None = None
    sent_at: datetime | None = None
    attributes: str | None = None


def build_branches(rows: Iterator[tuple[Any, ...]], max_turns: int) -> Iterator[Dialogue]:
    """`rows` are posts, together by tree. A branch that passes `max_turns` goes on as a new dialogue.

    The branch that always takes the first reply is named after the root, and any other after the post at which it
    last took a later one. So a name stays as its branch grows, and a stored dialogue goes on along first replies.
    """
    for _, tree in groupby(rows, itemgetter(0)):
        posts = {post.turn_key: post for post in map(Post._make, tree)}
        root = _root(posts)
        replies = _replies(posts, root)
        taken = {stored for post in posts.values() for stored in post.ends or ()}
        path: list[Post] = []
        stack = [(root, 0, 0)]
        while stack:
            post, depth, fork = stack.pop()
            path[depth:] = [post]
            start = depth - depth % max_turns
            stack += [
                (reply, depth + 1, depth + 1 if place else fork) for place, reply in enumerate(replies[post.turn_key])
            ]
            if not replies[post.turn_key] or len(path) % max_turns == 0:
                yield from _dialogue(path[start:], max(fork - start, 0), taken)


def _replies(posts: dict[str, Post], root: Post) -> dict[str, list[Post]]:
    """Each post's replies, the earliest first. One with no text is left out, unless some reply below it has text."""
    replies: dict[str, list[Post]] = defaultdict(list)
    linked = {root.turn_key}
    for post in posts.values():
        climber = post
        while (post.text or post.ends) and climber.turn_key not in linked:
            linked.add(climber.turn_key)
            replies[str(climber.parent_key)].append(climber)
            climber = posts[str(climber.parent_key)]
    for siblings in replies.values():
        siblings.sort(key=lambda post: (bool(post.is_closed), *_age(post)))
    return replies


def _age(post: Post) -> tuple[int, str, str]:
    return len(post.post_id), post.post_id, post.turn_key


def _root(posts: dict[str, Post]) -> Post:
    """The post that answers nothing; in a cycle, the one with the lowest id."""
    post, climbed = next(iter(posts.values())), dict[str, int]()
    while post.parent_key is not None:
        if post.turn_key in climbed:
            cycle = [posts[key] for key in list(climbed)[climbed[post.turn_key] :]]
            return min(cycle, key=_age)
        climbed[post.turn_key] = len(climbed)
        post = posts[post.parent_key]
    return post


def _dialogue(branch: list[Post], fork: int, taken: set[str]) -> Iterator[Dialogue]:
    """From `fork` on, the branch follows first replies."""
    natural = key_of(branch[fork].turn_key)
    stored = [name for post in branch[fork:] for name in sorted(post.ends or ())]
    unused = key_of(natural, branch[-1].turn_key) if natural in taken else natural
    dialogue_id, *absorbed = sorted(stored, key=natural.__ne__) or [unused]
    slots = [
        Turn(
            0,
            post.turn_key,
            post.source,
            post.speaker,
            post.text,
            post.given_label,
            post.post_id,
            origin=Origin(named=post.speaker is not None, role=post.role),
            sent_at=post.sent_at,
            attributes=post.attributes,
        )
        for post in branch
    ]
    if turns := turns_of(slots, dialogue_id):
        is_forgotten = any(post.is_closed for post in branch)
        yield Dialogue(dialogue_id, branch[0].post_id, None, turns, absorbed=absorbed, forgotten=is_forgotten)
