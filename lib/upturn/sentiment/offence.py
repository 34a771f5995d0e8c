"""A model of offensive language, run as a classifier whose `p_negative` is the chance that a text offends."""

import re
from dataclasses import replace

from upturn.config import Export, Sentiment
from upturn.errors import UpturnError
from upturn.labels import Label
from upturn.models.hub import ModelKey, model_folder
from upturn.sentiment.models import ModelSpec

_OFFENSIVE = re.compile(r"toxic(ity)?|offensive|abusive|hate(ful)?", re.IGNORECASE)


def offence_model(export: Export, sentiment: Sentiment) -> tuple[ModelSpec, Sentiment]:
    """The model, and the settings under which a score near `export.max_offence` is a close call."""
    settings = Sentiment(
        device=sentiment.device,
        commit_seconds=sentiment.commit_seconds,
        min_confidence=max(export.max_offence, 1 - export.max_offence),
    )
    folders = (model_folder(export.offence_model),)
    spec = ModelSpec(export.offence_model, folders, (), ModelKey.of(folders, "offence").current)
    names = [
        name for _, name in sorted((int(index), str(name)) for index, name in spec.config.get("id2label", {}).items())
    ]
    offensive = [index for index, name in enumerate(names) if _OFFENSIVE.fullmatch(name)]
    if not offensive:
        raise UpturnError(
            f"export.offence_model needs a class named toxic or offensive, and {spec.name} has "
            f"{', '.join(names) or 'none'}."
        )
    if spec.config.get("problem_type") == "multi_label_classification" or len(names) == 1:
        return replace(spec, classes=("negative", "positive"), only_class=offensive[0]), settings
    classes: list[Label] = ["negative" if index in offensive else "positive" for index in range(len(names))]
    return replace(spec, classes=tuple(classes)), settings
