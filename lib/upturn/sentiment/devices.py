"""Which device a process should compute on."""

import os

import torch

from upturn.errors import UpturnError


def choose_device(wanted: str, address: str | None = None, slot: int = 0) -> torch.device:
    """The GPU at the address that Spark assigned; with no address, one chosen by slot; else the CPU."""
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise UpturnError("sentiment.device is cuda, but PyTorch finds no GPU on this machine.")
        return torch.device("cpu")
    if address is None:
        return torch.device("cuda", slot % torch.cuda.device_count())
    # Where the platform hides the other GPUs, torch numbers the visible ones from 0.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if address in visible:
        return torch.device("cuda", visible.index(address))
    return torch.device("cuda", (int(address) if address.isdigit() else slot) % torch.cuda.device_count())
