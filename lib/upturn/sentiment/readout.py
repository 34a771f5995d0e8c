"""A linear layer that makes a short vector of each text, from what the classifier has computed anyway."""

from pathlib import Path

from safetensors import safe_open
from torch import nn

from upturn.sentiment.models import READOUT_FILE


class Readout(nn.Linear):
    """It reads the first token after the last layer, and the mean token after the first `depth` layers."""

    depth: int

    @classmethod
    def load(cls, folder: Path) -> "Readout":
        with safe_open(folder / READOUT_FILE, "pt") as file:
            weights, depth = {name: file.get_tensor(name) for name in ("weight", "bias")}, int(file.metadata()["depth"])
        outputs, inputs = weights["weight"].shape
        (readout := cls(inputs, outputs)).load_state_dict(weights)
        readout.depth = depth
        return readout
