"""What a section of settings is made of.

The docstring under each field is its meaning in docs/settings.md, so its links are relative to docs/. Where the field's
own default does not say enough, end the docstring with a paragraph such as `Default: 256; on localhost 8.`
After a change, run `python -m upturn.config.reference > docs/settings.md`.
"""

from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

Item = TypeVar("Item")
# A list, or its items separated by commas.
Several = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda value: [part.strip() for part in value.split(",")] if isinstance(value, str) else value),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
