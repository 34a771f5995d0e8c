"""LoRA adapters on a model's linear layers, and the plain weights that they add up to."""

from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor
from transformers.pytorch_utils import Conv1D

_ADAPTER = "default"


def add_adapters(model: Any, rank: int, alpha: int) -> None:
    """In place, on every linear layer but the head. All other weights are frozen."""
    head = model.get_output_embeddings()
    layers = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
    }
    transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(layers), fan_in_fan_out=transposed)
    inject_adapter_in_model(config, model, _ADAPTER)


@torch.no_grad()
def merged_weights(model: Any) -> dict[str, Tensor]:
    """The base model's state, with the adapters added. Merging in place and back would round the frozen weights."""
    weights = {
        name.replace(".base_layer.", "."): tensor for name, tensor in model.state_dict().items() if ".lora_" not in name
    }
    for name, module in model.named_modules():
        if isinstance(module, LoraLinear):
            weights[f"{name}.weight"] = (weights[f"{name}.weight"] + module.get_delta_weight(_ADAPTER)).cpu()
    return weights
