"""Settings for training a chatbot, for its replies, and for scoring them."""

from typing import Any, Literal

from pydantic import Field, model_validator

from upturn.config.sections import Section


class Chatbot(Section):
    base_model: str | None = None
    """The model that `train-chatbot` starts from: any causal language model, with or without its own chat template.

    Default: `microsoft/DialoGPT-large`; with `--reverse`, `-medium`.
    """

    lora_rank: int = Field(default=0, ge=0)
    """0 trains all weights. More trains LoRA adapters of that rank."""

    lora_alpha: int = Field(default=16, gt=0)
    """The adapters are scaled by alpha over rank."""

    batch_dialogues: int = Field(default=32, gt=0)
    """Dialogues in each training step, over all processes together."""

    learning_rate: float = Field(default=1.5e-4, gt=0)
    """AdamW's highest learning rate, from which it decays linearly.

    Default: 1.5e-4; with LoRA 5e-4.
    """

    warmup_steps: int = Field(default=2000, ge=0)
    """The steps over which the learning rate rises; never more than a tenth of the run."""

    max_grad_norm: float = Field(default=1.0, gt=0)
    """Gradients are clipped to this norm."""

    weight_decay: float = Field(default=0.0, ge=0)
    """AdamW's weight decay."""

    epochs: int = Field(default=5, gt=0)
    """Passes over the training split."""

    max_steps: int | None = Field(default=None, gt=0)
    """Train for this many steps, whatever `chatbot.epochs` says."""

    max_length: int = Field(default=256, ge=8)
    """The most tokens in a training example, including those that a chat template adds. With no template, a single turn
    is cut at half of this.
    """

    loss: Literal["assistant", "all", "rise"] = "assistant"
    """The turns that the model learns to write: the `assistant`'s, `all`, or with `rise` only the replies that brought
    a rise.
    """

    eval_steps: int = Field(default=500, gt=0)
    """Validate and save after this many steps, or after each epoch if that is sooner. An epoch counts as 10 steps at
    least.
    """

    eval_dialogues: int = Field(default=2000, gt=0)
    """Each validation uses at most this many dialogues, the same ones each time."""

    patience: int = Field(default=3, gt=0)
    """Stop after this many validations in a row with no better perplexity."""

    micro_batch_tokens: int | None = Field(default=None, gt=0)
    """The tokens in one forward pass. Lower it to save memory; it does not change the loss.

    Default: 512; on a GPU 6,144.
    """

    compile: bool = True
    """On a GPU, speed training up with `torch.compile` and CUDA graphs."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where `train-chatbot`, `chat` and `evaluate` run: `cpu`, `cuda`, or `auto` for a GPU if there is one."""

    seed: int = Field(default=0, ge=0)
    """The random seed for the order of the examples, and for dropout."""

    @model_validator(mode="before")
    @classmethod
    def _higher_rate_for_lora(cls, given: Any) -> Any:
        uses_lora = isinstance(given, dict) and given.get("lora_rank", 0) not in (0, "0")
        return {"learning_rate": 5e-4} | given if uses_lora else given


class Replies(Section):
    top_k: int = Field(default=10, gt=0)
    """When the chatbot writes a reply, each token is drawn from this many of the likeliest."""

    temperature: float = Field(default=1.0, gt=0)
    """The sampling temperature. Lower gives more predictable replies."""

    candidates: int = Field(default=10, gt=0)
    """How many replies are sampled, of which one is chosen."""

    max_tokens: int = Field(default=48, ge=4)
    """The most tokens in a reply."""

    rise_weight: float = Field(default=0, ge=0, le=1)
    """How much a reply's chance of lifting the mood counts in [that choice](chatbot.md#replies): from 0 (not at all) to
    1 (nothing else counts). Above 0, no offensive reply is chosen.
    """

    history_tokens: int = Field(default=128, ge=8)
    """How many tokens of the conversation the chatbot reads. Older turns are dropped whole."""

    cuda_graph: bool = True
    """On a GPU, speed replies up with a CUDA graph."""

    seed: int | None = None
    """The random seed. Set it to get the same replies again."""


class Evaluate(Section):
    dialogues: int = Field(default=100, gt=0)
    """How many test dialogues each chatbot answers."""

    context_turns: int = Field(default=1, gt=0)
    """How many opening turns of a dialogue the chatbot is given before it replies."""

    scorer: str = "openai-community/gpt2"
    """The language model that scores [the metrics Context and Fluency](chatbot.md#evaluation)."""

    context_per_token: bool = False
    """Divide Context by the reply's length, so that it does not favour short replies."""

    seed: int = Field(default=0, ge=0)
    """The random seed for the sample, the replies and the intervals."""
