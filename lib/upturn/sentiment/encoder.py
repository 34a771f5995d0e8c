"""A classifier's forward pass over texts of unequal length, with no padding where the architecture allows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from upturn.models.devices import any_shape_attention
from upturn.sentiment.models import has_bert_layers
from upturn.sentiment.tokens import Tokens


def logits(model: Any, tokens: Tokens) -> Tensor:
    """A row of logits for each text, followed by its vector if the model has a readout. Texts are in order of
    length.
    """
    packs = has_bert_layers(vars(model.config) | {"model_type": model.config.model_type})
    with any_shape_attention():
        return _packed_logits(model, tokens) if packs else _padded_logits(model, tokens)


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

    lengths, counts = (values.tolist() for values in np.unique(tokens.lengths, return_counts=True))
    sizes = [length * count for length, count in zip(lengths, counts, strict=True)]

    readout, means = getattr(model, "readout", None), []
    *inner, last = body.encoder.layer
    for depth, layer in enumerate(inner, 1):
        hidden = _layer(layer, hidden, sizes, hidden, sizes, counts)
        if readout and depth == readout.depth:
            means = [
                group.view(count, -1, group.shape[1]).mean(1)
                for group, count in zip(hidden.split(sizes), counts, strict=True)
            ]
    # The head reads each text's first token only, so the last layer need produce no other.
    first_tokens = _layer(last, hidden[_on_device(tokens.starts, model.device)], counts, hidden, sizes, counts)
    hidden = first_tokens[:, None]
    result: Tensor = model.classifier(model.dropout(body.pooler(hidden)) if is_bert else hidden)
    return torch.cat([result, readout(torch.cat([first_tokens, torch.cat(means)], 1))], 1) if readout else result


def _layer(
    layer: Any, asking: Tensor, asking_sizes: list[int], hidden: Tensor, sizes: list[int], counts: list[int]
) -> Tensor:
    """One layer's output at the `asking` tokens. Each group of equally long texts attends as one batch."""
    attention = layer.attention.self
    heads, width = attention.num_attention_heads, attention.attention_head_size
    groups = zip(
        counts,
        attention.query(asking).split(asking_sizes),
        attention.key(hidden).split(sizes),
        attention.value(hidden).split(sizes),
        strict=True,
    )
    dropout = attention.dropout.p if layer.training else 0.0
    contexts = []
    for count, *parts in groups:
        query, key, value = (part.view(count, -1, heads, width).transpose(1, 2) for part in parts)
        context = scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        contexts.append(context.transpose(1, 2).reshape(-1, heads * width))
    attended = layer.attention.output(torch.cat(contexts) if len(contexts) > 1 else contexts[0], asking)
    result: Tensor = layer.output(layer.intermediate(attended), attended)
    return result
