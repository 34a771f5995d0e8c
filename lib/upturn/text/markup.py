"""The words in a message that is HTML."""

import re
from html.parser import HTMLParser

_BLOCKS = {
    "p",
    "div",
    "br",
    "li",
    "ul",
    "ol",
    "tr",
    "td",
    "th",
    "table",
    "hr",
    "pre",
    "body",
    "html",
    *(f"h{n}" for n in range(1, 7)),
}
_INLINE = {
    "a",
    "b",
    "i",
    "u",
    "em",
    "strong",
    "span",
    "font",
    "img",
    "code",
    "s",
    "small",
    "sub",
    "sup",
    "tbody",
    "thead",
    "meta",
    "link",
    "o:p",
}
# What an e-mail quotes is another turn.
_UNSPOKEN = {"head", "style", "script", "title", "blockquote"}
_TAGS = _BLOCKS | _INLINE | _UNSPOKEN
_HAS_TAG = re.compile(rf"</(?:{'|'.join(_TAGS)})>|<br ?/?>|<img\s", re.IGNORECASE)
_WHOLE = re.compile(r"\s*<(?:p|div|html|body|table|span|!doctype)[\s>]", re.IGNORECASE)


def has_tags(text: str) -> bool:
    return bool(_HAS_TAG.search(text))


def is_html(text: str) -> bool:
    """Someone may mention a tag, but does not wrap all that they say in one."""
    return bool(_WHOLE.match(text)) and text.rstrip().endswith(">") and has_tags(text)


def html_to_text(html: str) -> str:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    return "".join(reader.parts)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden += tag in _UNSPOKEN
        # Angle brackets around anything else, such as an address, are text.
        self.handle_data(" " * (tag in _BLOCKS) if tag in _TAGS or "@" not in tag else self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(self._hidden - (tag in _UNSPOKEN), 0)
        self.handle_data(" " * (tag in _BLOCKS))

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)
