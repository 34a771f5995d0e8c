"""The summed loss of packed rows, with no attention across examples."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from upturn.chatbot.examples import Example
from upturn.chatbot.packing import IGNORED, pack

# A GPU's matrix units are several times slower on a vocabulary of an odd size, such as GPT-2's 50,257.
_ALIGNMENT = 64


def attention_bias(allowed: Tensor, dtype: torch.dtype) -> Tensor:
    """A 4-D mask in the additive form that every attention implementation takes."""
    return torch.where(allowed, 0.0, torch.finfo(dtype).min).to(dtype)[:, None]


def head_loss(hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
    if hidden.is_cuda:
        logits = F.linear(hidden, F.pad(weight, (0, 0, 0, -len(weight) % _ALIGNMENT)))[:, : len(weight)]
    else:
        # With no need for a fixed shape, the head can skip the tokens that have no target.
        wanted = targets != IGNORED
        logits, targets = F.linear(hidden[wanted], weight), targets[wanted]
    return F.cross_entropy(logits.float(), targets, ignore_index=IGNORED, reduction="sum")


class PackedLoss:
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        self.model, self.dtype = model, dtype
        self.head_loss = head_loss
        self.packs = True
        self.packs = self._keeps_examples_apart()

    def __call__(self, packed: Tensor) -> Tensor:
        tokens, positions, targets = packed
        inputs: dict[str, Any] = {"input_ids": tokens, "use_cache": False}
        if self.packs:
            # A token may look back as far as its own example's start, which is its position.
            places = torch.arange(tokens.shape[1], device=tokens.device)
            back = places[:, None] - places
            inputs["attention_mask"] = attention_bias((back >= 0) & (back <= positions[:, :, None]), self.dtype)
            inputs["position_ids"] = positions
        with torch.autocast(tokens.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False):
            if self.model.config.model_type == "gpt2":
                hidden = self.model.base_model(**inputs).last_hidden_state
                return self.head_loss(hidden.flatten(0, 1), self.model.lm_head.weight, targets.flatten())
            logits = self.model(**inputs).logits
        return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=IGNORED, reduction="sum")

    @torch.no_grad()
    def _keeps_examples_apart(self) -> bool:
        """Try it: some architectures ignore the mask or the positions, and so get a row for each example."""
        learned = Example(np.arange(1, 7, dtype=np.int32), np.ones(6, np.bool_))
        losses = []
        for token, width in ((7, 10), (8, 10), (7, 0)):
            before = [Example(np.full(width, token, np.int32), np.zeros(width, np.bool_))] if width else []
            rows = torch.from_numpy(next(pack([[*before, learned]], 16, 1))).to(self.model.device)
            try:
                losses.append(float(self(rows)))
            except (ValueError, TypeError, RuntimeError, IndexError):
                return False
        rounding = 1e-4 if self.dtype == torch.float32 else 2e-2
        return losses[0] == losses[1] and abs(losses[0] - losses[2]) <= rounding * losses[2]
