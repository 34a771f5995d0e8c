"""Which device a process should compute on, and with which kernels."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from upturn.errors import UpturnError
from upturn.machine import Share


def any_shape_attention() -> AbstractContextManager[Any]:
    """Leave out cuDNN's attention: it builds a plan for each new shape, which takes longer than the batch."""
    return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH], set_priority=True)


def claim_device(wanted: str, share: Share) -> torch.device:
    """The share's device, with torch held to the share's cores."""
    if share.cores:
        torch.set_num_threads(share.cores)
    return choose_device(wanted, share.gpu, share.slot)


def choose_device(wanted: str, address: str | None = None, slot: int = 0) -> torch.device:
    """The GPU at the address that Spark assigned; with no address, one chosen by slot; else the CPU."""
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise UpturnError("The device is set to cuda, but PyTorch finds no GPU on this machine.")
        return torch.device("cpu")
    if address is None:
        return torch.device("cuda", slot % torch.cuda.device_count())
    # Where the platform hides the other GPUs, torch numbers the visible ones from 0.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if address in visible:
        return torch.device("cuda", visible.index(address))
    return torch.device("cuda", (int(address) if address.isdigit() else slot) % torch.cuda.device_count())
