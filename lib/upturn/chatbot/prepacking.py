"""Dense layers for sampling on a CPU. With only a few rows, half of each product goes on rearranging the weights."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from upturn.chatbot.models import replace_modules


def prepack(model: Any, rows: int) -> None:
    """Rearrange them once, as oneDNN wants them. The model can then only be run: not trained, moved or saved."""
    on_x86 = model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if on_x86 and torch.backends.mkldnn.is_available():
        replace_modules(model, (nn.Linear, Conv1D), lambda layer: _Prepacked(layer, rows))


class _Prepacked(nn.Module):
    def __init__(self, layer: Any, rows: int) -> None:
        super().__init__()
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)
        self._bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, hidden: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(hidden, self._weight, self._bias, "none", [], "")
        return result
