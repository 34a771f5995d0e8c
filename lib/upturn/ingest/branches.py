"""One reply tree's posts in, a dialogue for each of its branches out. This runs on the executors."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from upturn.ingest.dialogues import Dialogue, Turn, speakers
from upturn.text.keys import key_of


class Post(NamedTuple):
    tree: str
    turn_key: str
    parent_key: str | None
    post_id: str
    source: str
    speaker: str | None
    # None for a post that was rejected or forgotten. It still links its replies to its parent.
    text: str | None
    given_label: str | None


def build_branches(rows: Iterator[tuple[Any, ...]], max_turns: int) -> Iterator[Dialogue]:
    """`rows` are posts, together by tree. A branch that passes `max_turns` goes on as a new dialogue."""
    for _, tree in groupby(rows, itemgetter(0)):
        posts = {post.turn_key: post for post in map(Post._make, tree)}
        root = _root(posts)
        replies = defaultdict(list)
        for post in posts.values():
            if post is not root:
                replies[post.parent_key].append(post)

        path: list[Post] = []
        stack = [(root, 0)]
        while stack:
            post, depth = stack.pop()
            path[depth:] = [post]
            stack += [(reply, depth + 1) for reply in replies[post.turn_key]]
            if not replies[post.turn_key] or len(path) % max_turns == 0:
                yield from _dialogue(path[depth - depth % max_turns :])


def _root(posts: dict[str, Post]) -> Post:
    """The post that answers nothing; in a cycle, the one with the lowest id."""
    post, climbed = next(iter(posts.values())), dict[str, int]()
    while post.parent_key is not None:
        if post.turn_key in climbed:
            cycle = [posts[key] for key in list(climbed)[climbed[post.turn_key] :]]
            return min(cycle, key=lambda member: (len(member.post_id), member.post_id, member.turn_key))
        climbed[post.turn_key] = len(climbed)
        post = posts[post.parent_key]
    return post


def _dialogue(branch: list[Post]) -> Iterator[Dialogue]:
    names = speakers([post.speaker for post in branch])
    turns = [
        Turn(index, post.turn_key, post.source, name, post.text, post.given_label, post.post_id)
        for index, (post, name) in enumerate(zip(branch, names, strict=True))
        if post.text
    ]
    if turns:
        yield Dialogue(key_of(branch[0].turn_key, turns[-1].turn_key), branch[0].post_id, 0, 0, turns)
