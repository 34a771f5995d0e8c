"""A chat model's own template: messages to tokens, and which tokens belong to each message."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from upturn.chatbot.exports import Message
from upturn.errors import UpturnError, first_line
from upturn.progress import note

# Stands in for a message's content, between characters from Unicode's private area.
_SLOT = "\ue000{}\ue001"
_ANY_SLOT = re.compile(_SLOT.format(r"(\d+)"))


class Encoded(NamedTuple):
    tokens: list[int]
    # For each message, its content and the token that ends its turn. Empty if the template leaves the message out.
    spans: list[slice]


class ChatTemplate:
    def __init__(self, tokenizer: Any, name: str) -> None:
        self.tokenizer, self._name = tokenizer, name
        self._special = {id_: token.content for id_, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._frame = lru_cache(maxsize=1024)(self._render)
        exchange = self._frame(("user", "assistant"), False)
        self.is_eos_only = exchange == ["", "0", tokenizer.eos_token, "1", tokenizer.eos_token]
        closing = tokenizer(exchange[-1], add_special_tokens=False).input_ids if "1" in exchange[1::2] else []
        self.end_of_turn: int = next((token for token in closing if token in self._special), -1)

    def encode(self, messages: Sequence[Message], *, to_answer: bool = False) -> Encoded:
        """The tokens of `apply_chat_template`, except that content which spells a special token stays text."""
        frame = self._frame(tuple(message.role for message in messages), to_answer)
        text, contents = frame[0], []
        for slot, after in zip(map(int, frame[1::2]), frame[2::2], strict=True):
            content = messages[slot].text.strip()
            contents.append((slot, len(text), len(text) + len(content), len(text) + len(content) + len(after)))
            text += content + after
        # The text is tokenised whole, since a token can straddle the template and the content.
        ids, offsets = self._tokenise(text, split_special_tokens=False)

        tokens: list[int] = []
        spans, at = [slice(0, 0)] * len(messages), 0
        for slot, start, stop, next_content in contents:
            while at < len(ids) and offsets[at][1] <= start:
                tokens.append(ids[at])
                at += 1
            first = len(tokens)
            while at < len(ids) and offsets[at][0] < stop:
                tokens += self._as_text(ids[at], text[slice(*offsets[at])])
                at += 1
            closing = ids[at : bisect_left(offsets, (next_content,), at)]
            through_end = next((count for count, token in enumerate(closing, 1) if token in self._special), 0)
            spans[slot] = slice(first, len(tokens) + through_end)
        return Encoded(tokens + ids[at:], spans)

    def encode_within(self, messages: Sequence[Message], limit: int, *, to_answer: bool = False) -> Encoded | None:
        """The longest messages lose their ends until all fits. None if even a token of each is too much."""
        whole = self.encode(messages, to_answer=to_answer)
        if len(whole.tokens) <= limit:
            return whole

        def capped(size: int) -> Encoded:
            cut = [message._replace(text=self.cut(message.text, size)) for message in messages]
            return self.encode(cut, to_answer=to_answer)

        size = bisect_left(range(1, limit + 1), True, key=lambda size: len(capped(size).tokens) > limit)
        return capped(size) if size else None

    def size(self, text: str) -> int:
        """In tokens, without the template's."""
        return len(self._tokenise(text.strip(), split_special_tokens=True)[0])

    def cut(self, text: str, size: int) -> str:
        text = text.strip()
        _, offsets = self._tokenise(text, split_special_tokens=True)
        return text[: offsets[size][0]] if len(offsets) > size else text

    def _as_text(self, token: int, spelling: str) -> list[int]:
        is_typed_special = token in self._special and self._special[token] in spelling
        return self._tokenise(spelling, split_special_tokens=True)[0] if is_typed_special else [token]

    def _tokenise(self, text: str, **options: bool) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False, **options)
        return encoded.input_ids, encoded.offset_mapping

    def _render(self, roles: tuple[str, ...], to_answer: bool) -> list[str]:
        """The template's own text, and between its pieces the number of the message that goes there."""
        slots = [{"role": role, "content": _SLOT.format(place)} for place, role in enumerate(roles)]
        # A reply is too short to hold a reasoning model's thoughts.
        options = {"add_generation_prompt": True, "enable_thinking": False} if to_answer else {}
        try:
            return _ANY_SLOT.split(self.tokenizer.apply_chat_template(slots, tokenize=False, **options))
        except Exception as error:
            raise UpturnError(
                f"The chat template of {self._name} refuses messages from {', '.join(roles[:8])}: "
                f"{first_line(error).rstrip('.')}. Change the messages, or use another model."
            ) from None


def own_template(tokenizer: Any, name: str) -> ChatTemplate | None:
    """None for a model whose turns just end in EOS: one with no template, or with DialoGPT's."""
    if not tokenizer.chat_template:
        return None
    template = ChatTemplate(tokenizer, name)
    if template.is_eos_only:
        return None
    if template.end_of_turn < 0 or not tokenizer.is_fast:
        lacking = "a special token that ends a reply" if tokenizer.is_fast else "a fast tokenizer"
        note(f"The chat template of {name} cannot be used without {lacking}, so each turn ends in EOS instead.")
        return None
    return template
