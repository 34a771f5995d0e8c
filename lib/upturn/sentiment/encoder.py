"""A classifier's forward pass over texts of unequal length, with no padding where the architecture allows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from upturn.models.devices import any_shape_attention
from upturn.sentiment.models import has_bert_layers
from upturn.sentiment.tokens import Tokens


def logits(model: Any, tokens: Tokens) -> Tensor:
    """A row of logits for each text, followed by its vector if the model has a readout. Texts are in order of
    length.
    """
    with any_shape_attention():
        return _packed_logits(model, tokens) if _packs(model) else _padded_logits(model, tokens)


def fuse_attention(model: Any) -> None:
    """For a model that will not be trained: one product gives a layer's queries, keys and values."""
    for layer in model.base_model.encoder.layer[:-1] if _packs(model) else ():
        attention = layer.attention.self
        parts = attention.query, attention.key, attention.value
        attention.fused = nn.Linear(parts[0].in_features, 3 * parts[0].out_features, device="meta")
        for name in ("weight", "bias"):
            setattr(attention.fused, name, nn.Parameter(torch.cat([getattr(part, name) for part in parts])))


def _packs(model: Any) -> bool:
    return has_bert_layers(vars(model.config) | {"model_type": model.config.model_type})


def first_position(config: Any) -> int:
    """RoBERTa and its kin count positions from after the padding id."""
    return 0 if config.model_type == "bert" else int(config.pad_token_id) + 1


def _on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    # From pinned memory the copy is queued, so the host goes on to the next batch while the GPU works.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def _padded_logits(model: Any, tokens: Tokens) -> Tensor:
    real = np.arange(tokens.lengths.max()) < tokens.lengths[:, None]
    ids = np.full(real.shape, model.config.pad_token_id or 0, dtype=np.int64)
    ids[real] = tokens.ids
    mask = _on_device(real.astype(np.int64), model.device)
    result: Tensor = model(input_ids=_on_device(ids, model.device), attention_mask=mask).logits
    return result


def _packed_logits(model: Any, tokens: Tokens) -> Tensor:
    """Run the model's own modules on one matrix of all tokens. Only attention needs to know the texts apart."""
    body, is_bert = model.base_model, model.config.model_type == "bert"
    positions = tokens.positions + first_position(model.config)
    ids = _on_device(tokens.ids, model.device)[None]
    hidden = body.embeddings(
        input_ids=ids,
        position_ids=_on_device(positions, model.device)[None],
        token_type_ids=torch.zeros_like(ids),
    )[0]

    grid = _Grid.of(tokens, model.device)
    readout, means = getattr(model, "readout", None), hidden[:0]
    *inner, last = body.encoder.layer
    for depth, layer in enumerate(inner, 1):
        context = _attend(layer, grid, *_queries_keys_values(layer.attention.self, hidden, grid))
        hidden = _finish(layer, context.flatten(0, 1)[grid.cells], hidden)
        if readout and depth == readout.depth:
            means = grid.mean(hidden)
    # The head reads each text's first token only, so the last layer need produce no other.
    first_tokens, attention = hidden[grid.places[:, 0]], last.attention.self
    keys, values = grid.spread(attention.key(hidden)), grid.spread(attention.value(hidden))
    context = _attend(last, grid, attention.query(first_tokens)[:, None], keys, values)
    first_tokens = _finish(last, context[:, 0], first_tokens)
    hidden = first_tokens[:, None]
    result: Tensor = model.classifier(model.dropout(body.pooler(hidden)) if is_bert else hidden)
    return torch.cat([result, readout(torch.cat([first_tokens, means], 1))], 1) if readout else result


class _Grid(NamedTuple):
    """The tokens with a row for each text, which only attention needs. So a batch launches the same few kernels
    however many lengths it holds, and no dense layer works on padding.
    """

    # Which token is in each cell. A cell past a text's end repeats the text's first.
    places: Tensor
    is_real: Tensor
    # Which cell each token is in.
    cells: Tensor

    @classmethod
    def of(cls, tokens: Tokens, device: torch.device) -> "_Grid":
        columns = np.arange(tokens.lengths.max())
        is_real = columns < tokens.lengths[:, None]
        parts = tokens.starts[:, None] + columns * is_real, is_real, np.flatnonzero(is_real)
        return cls(*(_on_device(part, device) for part in parts))

    def spread(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.places.flatten()).view(*self.places.shape, -1)

    def mean(self, rows: Tensor) -> Tensor:
        shares = self.is_real / self.is_real.sum(1, keepdim=True)
        return (shares[:, None].to(rows.dtype) @ self.spread(rows))[:, 0]


def _queries_keys_values(attention: Any, hidden: Tensor, grid: _Grid) -> Sequence[Tensor]:
    if hasattr(attention, "fused"):
        return grid.spread(attention.fused(hidden)).chunk(3, 2)
    return [grid.spread(part(hidden)) for part in (attention.query, attention.key, attention.value)]


def _attend(layer: Any, grid: _Grid, *parts: Tensor) -> Tensor:
    """The queries, keys and values have a row for each text, and so has the result."""
    attention = layer.attention.self
    query, key, value = (part.unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2) for part in parts)
    dropout = attention.dropout.p if layer.training else 0.0
    context = scaled_dot_product_attention(query, key, value, grid.is_real[:, None, None], dropout)
    return context.transpose(1, 2).flatten(2)


def _finish(layer: Any, context: Tensor, hidden: Tensor) -> Tensor:
    attended = layer.attention.output(context, hidden)
    result: Tensor = layer.output(layer.intermediate(attended), attended)
    return result
