"""Top-k sampling of several candidates for one prompt."""

from inspect import signature
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from upturn.chatbot.graphs import Graphs
from upturn.chatbot.loss import attention_bias
from upturn.config import Replies
from upturn.models.devices import any_shape_attention

# No candidate repeats a run of this many tokens, which is what keeps it from looping.
_NGRAM = 3


def sample_with_generate(model: Any, prompt: list[int], eos: int, settings: Replies) -> list[list[int]]:
    """For any architecture. Each candidate ends at its EOS, if it reached one."""
    inputs = torch.tensor([prompt], device=model.device)
    output = model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        do_sample=True,
        num_beams=1,
        top_k=settings.top_k,
        top_p=1.0,
        temperature=settings.temperature,
        num_return_sequences=settings.candidates,
        min_new_tokens=1,
        max_new_tokens=settings.max_tokens,
        no_repeat_ngram_size=_NGRAM,
        eos_token_id=eos,
        pad_token_id=eos,
    )
    return _cut(output[:, 1 if model.config.is_encoder_decoder else len(prompt) :], eos)


def _cut(tokens: Tensor, eos: int) -> list[list[int]]:
    return [row[: row.index(eos) + 1] if eos in row else row for row in tokens.tolist()]


class _FixedCache(DynamicCache):
    """Keys and values in buffers that never move or grow, as a CUDA graph needs."""

    def __init__(self, rows: int, length: int) -> None:
        super().__init__()
        self._shape = (rows, length)
        self._buffers: dict[int, tuple[Tensor, ...]] = {}
        self.places = torch.zeros(0)

    def update(self, keys: Tensor, values: Tensor, layer_idx: int, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        rows, length = self._shape
        if layer_idx not in self._buffers:
            self._buffers[layer_idx] = tuple(
                new.new_zeros(rows, new.shape[1], length, new.shape[3]) for new in (keys, values)
            )
        # The prompt is computed for one row, and copied to all.
        for buffer, new in zip(self._buffers[layer_idx], (keys, values), strict=True):
            buffer.index_copy_(2, self.places, new.expand(rows, -1, -1, -1))
        return tuple(buffer[: len(keys)] for buffer in self._buffers[layer_idx])


class FixedShapeSampler:
    """Reads the prompt once for all candidates. On a GPU, each further token is one graph launch."""

    def __init__(self, model: Any, eos: int, settings: Replies, max_prompt: int) -> None:
        self._model, self._eos, self._settings, self.max_prompt = model, eos, settings, max_prompt
        device, length = model.device, max_prompt + settings.max_tokens
        self._cache = _FixedCache(settings.candidates, length)
        self._cache_argument = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        self._all_places = torch.arange(length, device=device)
        # The candidates so far, newest token last, with -1 where there is none yet.
        self._tokens = torch.zeros(settings.candidates, settings.max_tokens, dtype=torch.long, device=device)
        self._place = torch.zeros(1, dtype=torch.long, device=device)
        self._graphs = Graphs(settings.cuda_graph and device.type == "cuda")

    def sample(self, prompt: list[int]) -> list[list[int]]:
        self._tokens.fill_(-1)
        self._place.fill_(len(prompt))
        with any_shape_attention():
            logits = self._logits(torch.tensor([prompt], device=self._place.device), self._all_places[: len(prompt)])
            logits[:, self._eos] = -torch.inf
            self._draw(logits.expand(len(self._tokens), -1))
            drawn = 1
            while drawn < self._settings.max_tokens and not (self._tokens == self._eos).any(1).all():
                self._graphs.run("next", self._next_token)
                drawn += 1
        return _cut(self._tokens[:, -drawn:], self._eos)

    def _next_token(self) -> None:
        self._draw(self._logits(self._tokens[:, -1:], self._place))
        self._place += 1

    def _logits(self, tokens: Tensor, places: Tensor) -> Tensor:
        self._cache.places = places
        visible = attention_bias((self._all_places <= places[:, None])[None], self._model.dtype)
        output = self._model(
            tokens,
            attention_mask=visible,
            position_ids=places[None],
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_argument: self._cache},
        )
        logits: Tensor = output.logits[:, -1].float()
        return logits

    def _draw(self, logits: Tensor) -> None:
        runs = self._tokens.unfold(1, _NGRAM, 1)
        repeats = (runs[..., :-1] == self._tokens[:, None, 1 - _NGRAM :]).all(-1) & (runs[..., 0] >= 0)
        allowed = logits.scatter_add(1, runs[..., -1].clamp(min=0), torch.where(repeats, -torch.inf, 0.0))
        top, choices = allowed.topk(min(self._settings.top_k, logits.shape[1]))
        # The Gumbel trick: unlike torch.multinomial, it never makes the host wait.
        noise = -torch.empty_like(top).exponential_().log()
        winners = (top / self._settings.temperature + noise).argmax(1, keepdim=True)
        self._tokens.copy_(torch.cat([self._tokens[:, 1:], choices.gather(1, winners)], 1))
