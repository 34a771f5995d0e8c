"""Settings for labelling turns, and for finding and reviewing rises in mood."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from upturn.config.sections import Section, Several
from upturn.labels import Label

Vote = Literal["agree", "strict", "model", "given"]
Rule = Literal["judged", "rise", "to_positive"]


class Sentiment(Section):
    model: str = Field(default="default", min_length=1)
    """The sentiment classifier: `default` for the bundled one, a Hugging Face hub id, or a folder."""

    labels: dict[str, Label] = Field(default_factory=dict)
    """What each class of your model means, where its names do not say: `sentiment.labels.LABEL_0=negative`. A class may
    be given by number.
    """

    vote: Vote = "agree"
    """How a turn's words and emoji [make one label](method.md#two-voters). `agree`: they must not differ. `strict`:
    words need an emoji that agrees. `model`: words only. `given`: the input's own labels.
    """

    min_confidence: float = Field(default=0.7, ge=0, le=1)
    """Under `agree`, a turn with no emoji gets a label only if the classifier's probability is this high."""

    emoji_table: Path | None = None
    """A CSV whose rows replace the [bundled ones](emoji.md)."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the classifier runs and is trained: `cpu`, `cuda`, or `auto` for a GPU if there is one. Also for COMET and
    ACCENT.
    """

    precision: Literal["auto", "full"] = "auto"
    """`auto` is [8 bits on a CPU and 16 on a GPU](sentiment.md#precision); `full` is 32 on both."""

    max_tokens: int = Field(default=256, ge=8)
    """The classifier reads at most this many tokens of a turn."""

    batch_tokens: int | None = Field(default=None, gt=0)
    """The tokens that the classifier takes in one batch. In PyTorch, it is halved after running out of memory.

    Default: 512 in ONNX Runtime; 2,048 in PyTorch; on a GPU 65,536.
    """

    commit_seconds: float = Field(default=30, gt=0)
    """Scores are saved about this often, so a crash loses about this much work at most."""


class TrainSentiment(Section):
    base_model: str = "intfloat/e5-small-v2"
    """The model that `upturn train-sentiment` starts from: any Hugging Face encoder."""

    lora_rank: int = Field(default=8, ge=0)
    """The rank of the LoRA adapter that is trained. 0 trains all weights instead."""

    lora_alpha: int = Field(default=16, gt=0)
    """The adapter is scaled by this over its rank."""

    lora_modules: Several[str] | None = None
    """The layers that get an adapter, separated by commas, as in `query,value`. For the BERT family, the default is
    query, key, value and the first feed-forward layer; otherwise every linear layer.
    """

    learning_rate: float | None = Field(default=None, gt=0)
    """AdamW's highest learning rate, from which it decays linearly.

    Default: 2e-3; for all weights 5e-5.
    """

    warmup_share: float = Field(default=0.05, ge=0, lt=1)
    """The share of the steps over which the learning rate rises."""

    batch_size: int = Field(default=128, gt=0)
    """Texts in each training step."""

    epochs: int = Field(default=2, gt=0)
    """Passes over the training texts. The model is kept from the pass with the best validation macro recall."""

    balance_classes: bool = True
    """Give rare labels more weight in the loss, by inverse class frequency."""

    validation_share: float = Field(default=0.05, gt=0, lt=0.5)
    """The share of the distinct texts that is held out for validation."""

    test_share: float = Field(default=0.05, gt=0, lt=0.5)
    """The share that is held out for the test, unless `--test` gives a file."""

    text_column: str | None = None
    """The column that holds the text, if its name is not a usual one."""

    label_column: str | None = None
    """The column that holds the label or the stars, if its name is not a usual one."""

    seed: int = 0
    """The random seed for the splits and the order of the texts."""


class Transitions(Section):
    rule: Rule = "judged"
    """What counts as a rise in mood. `judged`: [the judge](rises.md) decides. `rise`: any step up in the speaker's
    sentiment label. `to_positive`: a step up to positive.
    """

    min_p_rise: float = Field(default=0.55, gt=0, le=1)
    """The judge's probability from which an exchange is a rise. Raise it for fewer and surer rises."""


class Review(Section):
    exchanges: int = Field(default=300, gt=0, le=20_000)
    """How many exchanges `upturn review` draws."""

    max_tokens: int = Field(default=3000, gt=0)
    """The most tokens that an LLM may write when it reviews an exchange, or names a kind of reply."""

    seed: int = 0
    """The random seed for drawing those exchanges."""
