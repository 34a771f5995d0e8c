"""Loading language models, and the tokens of turns for a model with no chat template of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.activations import NewGELUActivation

from upturn.errors import UpturnError
from upturn.models.hub import loading, model_folder

# Each turn ends in EOS, as DialoGPT was trained.
CHAT_TEMPLATE = "{% for message in messages %}{{ message['content'] }}{{ eos_token }}{% endfor %}"
# Architectures whose forward pass is known to run inside a CUDA graph.
GRAPH_SAFE = {"gpt2", "llama"}


def load_tokenizer(name: str) -> Any:
    with loading(name):
        tokenizer = AutoTokenizer.from_pretrained(model_folder(name))
    if tokenizer.eos_token_id is None:
        raise UpturnError(f"Cannot use the model {name}: its tokenizer has no EOS token to end a turn with.")
    return tokenizer


def load_model(name: str, device: torch.device, dtype: torch.dtype) -> Any:
    folder = model_folder(name)
    with loading(name):
        kind = AutoModelForSeq2SeqLM if AutoConfig.from_pretrained(folder).is_encoder_decoder else AutoModelForCausalLM
        model = kind.from_pretrained(folder, dtype=dtype).to(device)
    # The same function in one kernel, where GPT-2's own spelling takes eight.
    replace_modules(model, (NewGELUActivation,), lambda _: torch.nn.GELU("tanh"))
    return model.eval()


def replace_modules(model: Any, kinds: tuple[type, ...], replacement: Callable[[Any], torch.nn.Module]) -> None:
    for name in [name for name, module in model.named_modules() if isinstance(module, kinds)]:
        model.set_submodule(name, replacement(model.get_submodule(name)))


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is several times slower than fp32."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def max_positions(model: Any) -> int:
    return int(getattr(model.config, "max_position_embeddings", None) or 1024)


def encode_turns(tokenizer: Any, turns: Sequence[str], max_tokens: int) -> list[list[int]]:
    """Each turn's tokens and its EOS. Someone who types `<|endoftext|>` does not end their turn with it."""
    encoded = tokenizer(list(turns), add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
    return [[*ids[: max_tokens - 1], tokenizer.eos_token_id] for ids in encoded]
