"""Settings for exporting training data."""

from typing import Literal

from pydantic import Field

from upturn.config.sections import Section, Several
from upturn.labels import Label


class Export(Section):
    kind: Literal["conversations", "preferences"] = "conversations"
    """`conversations` to fine-tune on, or [`preferences`](export.md#preferences): replies marked as good or bad."""

    where: str | None = Field(default=None, min_length=1)
    """Export only the exchanges that meet this SQL condition on `exchanges`."""

    top: int | None = Field(default=None, gt=0)
    """Keep only this many rows: those with the highest `p_rise`. Preferences keep this many rises, and as many falls.
    """

    whole_dialogues: bool = False
    """Write every turn of a dialogue, as the paper does, instead of ending on the reply that brought a rise."""

    pt: bool = True
    """Include the dialogues in which a mood rises (the PT corpus)."""

    sources: Several[str] = ()
    """Sources whose dialogues are included even without a rise, separated by commas."""

    expansions: bool = False
    """Include the best [LLM-written replies](commonsense.md), as the next two settings choose them."""

    max_true_rank: int = Field(default=3, ge=1, le=12)
    """Such a reply is included only if every ranker put its own relation in this place or higher, of 12."""

    expansion_labels: Several[Label] = ("positive",)
    """Such a reply is included only if it has one of these sentiment labels, separated by commas."""

    emoji: Literal["keep", "drop"] = "keep"
    """Whether to `keep` or `drop` emoji. DialoGPT was pretrained without them."""

    keep: Several[str] = ()
    """Columns to write in `attributes`, separated by commas: any that `ingest.keep` stored, or `sent_at`."""

    mask: bool = True
    """Mask names, handles, links, e-mail addresses and phone numbers."""

    tidy: bool = True
    """Remove handles at the start of a message, signatures such as `^JK`, and part numbers such as `1/2`."""

    max_offence: float = Field(default=0.12, gt=0, le=1)
    """Leave out a row if an assistant's turn is offensive with a higher probability than this. 1 turns the check off,
    and loads no model.
    """

    offence_model: str = Field(default="unitary/toxic-bert", min_length=1)
    """The model for that check: any classifier with a class named toxic or offensive."""

    max_similarity: float = Field(default=0.7, ge=0.3, le=1)
    """Of two rows that have this share of their text in common, leave out the one that the judge is less sure of. 1
    leaves out only exact copies.
    """

    max_same_reply: int = Field(default=3, ge=0)
    """The most rows that may end in nearly the same reply. 0 sets no limit."""

    validation_share: float = Field(default=0.05, ge=0, lt=0.5)
    """The share of the conversations that goes in the validation split."""

    test_share: float = Field(default=0.05, ge=0, lt=0.5)
    """The share that goes in the test split."""

    seed: int = 0
    """The random seed for the splits."""

    versions: dict[Literal["turns", "exchanges", "pt_dialogues", "expansions", "rankings"], int] = Field(
        default_factory=dict
    )
    """To repeat an earlier export, the Delta version of each table, as its dataset card lists them:
    `export.versions.turns=3`.

    Default: the latest.
    """
