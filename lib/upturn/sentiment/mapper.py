"""The paper's emoji-sentiment mapper: a table, and a rule for turns with several emoji."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upturn.config import Sentiment
from upturn.errors import UpturnError, first_line
from upturn.labels import Label, label_from_name
from upturn.text.delimited import column_key, find_header, read_rows
from upturn.text.emojis import fold, split_emoji

BUNDLED_TABLE = Path(__file__).with_name("emoji_table.csv")
_YES_OR_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False, "": False}


@dataclass(frozen=True)
class EmojiMapper:
    """Labels by folded emoji. None means that the emoji abstains."""

    labels: dict[str, Label | None]

    @classmethod
    def from_settings(cls, settings: Sentiment) -> "EmojiMapper":
        """The bundled table, under the user's own rows. Under the paper's strict vote nothing abstains."""
        table = read_table(BUNDLED_TABLE) | (read_table(settings.emoji_table) if settings.emoji_table else {})
        may_abstain = settings.vote != "strict"
        return cls({key: None if split and may_abstain else label for key, (label, split) in table.items()})

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(sorted(self.labels.items())).encode()).hexdigest()[:16]

    def choose(self, emojis: Sequence[str]) -> tuple[str | None, Label | None]:
        """The most frequent emoji, folded, and its label. A tie goes to the last one."""
        folded = [key for symbol in reversed(emojis) if (key := fold(symbol))]
        if not folded:
            return None, None
        chosen = folded[0] if len(folded) == 1 else Counter(folded).most_common(1)[0][0]
        return chosen, self.labels.get(chosen)


def read_table(path: Path) -> dict[str, tuple[Label, bool]]:
    """Each emoji's label, and whether its use is split."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, ValueError) as error:
        raise UpturnError(f"Cannot read the emoji table {path}: {first_line(error)}") from None
    header = find_header(lines, lambda names: {"emoji", "label"} <= set(map(column_key, names)))
    if header is None:
        raise UpturnError(f"The emoji table {path} needs the columns `emoji` and `label`.")

    table = {}
    for row in read_rows(lines, header):
        cells = dict(zip(map(column_key, header.names), row.cells, strict=False))
        emojis, _ = split_emoji(cells.get("emoji", ""))
        label = label_from_name(cells.get("label", ""))
        abstains = _YES_OR_NO.get(cells.get("abstains", "").strip().lower())
        if len(emojis) != 1 or label is None or abstains is None:
            raise UpturnError(
                f"{path}, line {row.line}: expected one emoji, a label (negative, neutral or positive) and "
                f"yes or no for `abstains`, but found {row.raw!r}."
            )
        table[fold(emojis[0])] = (label, abstains)
    return table
