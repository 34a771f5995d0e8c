"""The vote between the classifier and the emoji mapper."""

from upturn.config import Vote
from upturn.labels import Label


def vote(mode: Vote, model_label: Label | None, confident: bool, emoji_label: Label | None) -> tuple[Label | None, str]:
    """A turn's label, and who gave it or why there is none.

    `model_label` is None for a turn with no words; `emoji_label` where there is no emoji, or it abstains.
    """
    if mode == "model":
        return model_label, "model" if model_label else "no_vote"
    if model_label is None:
        return emoji_label, "emoji" if emoji_label else "no_vote"
    if emoji_label is not None:
        return (model_label, "both") if model_label == emoji_label else (None, "disagreed")
    if mode == "strict":
        return None, "no_vote"
    return (model_label, "model") if confident else (None, "unsure")
