"""Label texts in this process, with no Spark."""

from collections.abc import Sequence
from typing import TypedDict

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.labels import LABELS, Label
from upturn.machine import Share
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import resolve_model
from upturn.sentiment.vote import vote
from upturn.text.cleaning import clean_text


class Verdict(TypedDict):
    model_label: Label | None
    p_negative: float | None
    p_neutral: float | None
    p_positive: float | None
    emoji: str | None
    emoji_label: Label | None
    label: Label | None
    label_source: str


class Labeller:
    """Both voters and the vote. It gives each text what `upturn label` would give it."""

    def __init__(self, settings: Sentiment, voters: tuple[Classifier, EmojiMapper] | None = None) -> None:
        if settings.vote == "given":
            raise UpturnError("Plain texts bring no labels, so sentiment.vote=given does not apply to them.")
        self._settings = settings
        self._mapper = voters[1] if voters else EmojiMapper.from_settings(settings)
        self.classifier = voters[0] if voters else load_classifier(resolve_model(settings), settings, Share())

    def label(self, texts: Sequence[str]) -> list[Verdict]:
        turns = [split_turn(clean_text(text)) for text in texts]
        distinct = list(dict.fromkeys(words for _, words in turns if words))
        scores = dict(zip(distinct, self.classifier.predict(distinct).tolist(), strict=True))
        return [self._verdict(emojis, scores.get(words)) for emojis, words in turns]

    def _verdict(self, emojis: list[str], scores: list[float] | None) -> Verdict:
        emoji, emoji_label = self._mapper.choose(emojis)
        model_label = LABELS[scores.index(max(scores))] if scores else None
        confident = bool(scores and max(scores) >= self._settings.min_confidence)
        label, label_source = vote(self._settings.vote, model_label, confident, emoji_label)
        p_negative, p_neutral, p_positive = (round(p, 6) for p in scores) if scores else (None, None, None)
        return Verdict(
            model_label=model_label,
            p_negative=p_negative,
            p_neutral=p_neutral,
            p_positive=p_positive,
            emoji=emoji,
            emoji_label=emoji_label,
            label=label,
            label_source=label_source,
        )
