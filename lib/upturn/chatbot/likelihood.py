"""How likely a causal model finds the ends of token sequences."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from upturn.models.devices import any_shape_attention

_BATCH = 16


@torch.inference_mode()
def log_likelihoods(model: Any, sequences: Sequence[list[int]], starts: Sequence[int]) -> list[float]:
    """For each sequence, the summed natural-log probability of its tokens from `start` (1 at least) on."""
    totals: list[float] = []
    for first in range(0, len(sequences), _BATCH):
        batch = sequences[first : first + _BATCH]
        # Padding is on the right, where a causal model never looks.
        tokens = pad_sequence([torch.tensor(ids, dtype=torch.long) for ids in batch], batch_first=True).to(model.device)
        spans = torch.tensor([starts[first : first + _BATCH], list(map(len, batch))], device=model.device)[..., None]
        places = torch.arange(1, tokens.shape[1], device=model.device)
        with any_shape_attention():
            logits = model(tokens, use_cache=False).logits[:, :-1].float()
        scores = logits.gather(2, tokens[:, 1:, None])[..., 0] - logits.logsumexp(2)
        totals += torch.where((places >= spans[0]) & (places < spans[1]), scores, 0).sum(1).tolist()
    return totals
