"""Which device a process should compute on, and with which kernels."""

import os
import re
import warnings
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from upturn.errors import UpturnError, first_line
from upturn.machine import Share, nvidia_gpus
from upturn.progress import note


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
    if wanted == "cpu":
        return torch.device("cpu")
    with warnings.catch_warnings():
        # torch warns of the same causes, at length.
        warnings.simplefilter("ignore")
        if torch.cuda.is_available():
            gpu = _assigned_gpu(address, slot)
            if not (cause := _why_unusable(gpu)):
                return gpu
        else:
            cause = _why_unavailable()
    if wanted == "cuda":
        raise UpturnError(f"The device is set to cuda, but {cause or 'PyTorch finds no GPU on this machine.'}")
    if cause:
        _note_once(f"Using the CPU, because {cause}")
    return torch.device("cpu")


@cache
def _note_once(message: str) -> None:
    note(message)


def _why_unavailable() -> str | None:
    """Why torch sees no GPU, if the machine has one that the user has not hidden."""
    if not nvidia_gpus() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if torch.version.cuda is None:
        return "this PyTorch was built without CUDA. Install a CUDA build of it, to use the machine's NVIDIA GPU."
    try:
        # Unlike `is_available`, this gives the driver's reason.
        torch.cuda.init()
    except RuntimeError as error:
        return _cuda_failure(error)
    return None


def _why_unusable(gpu: torch.device) -> str | None:
    # AMD's builds name their targets in another way, and are not checked.
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not targets:
        return None
    try:
        capability = torch.cuda.get_device_capability(gpu)
    except RuntimeError as error:
        return _cuda_failure(error)
    for kind, major, minor in targets:
        # Machine code runs on later GPUs of its own generation. The driver compiles `compute` code for any later one.
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    built_for = ", ".join(dict.fromkeys(f"{major}.{minor}" for _, major, minor in targets))
    return (
        f"the {torch.cuda.get_device_name(gpu)} has compute capability {capability[0]}.{capability[1]}, and this "
        f"PyTorch was built for {built_for}. Install a build of PyTorch that supports this GPU."
    )


def _cuda_failure(error: RuntimeError) -> str:
    reason = first_line(error).partition(". ")[0].rstrip(".")
    return (
        f"PyTorch cannot start CUDA {torch.version.cuda}: {reason}. "
        "Update the NVIDIA driver, or install a build of PyTorch for the CUDA that the driver supports."
    )


def _assigned_gpu(address: str | None, slot: int) -> torch.device:
    if address is None:
        return torch.device("cuda", slot % torch.cuda.device_count())
    # Where the platform hides the other GPUs, torch numbers the visible ones from 0.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if address in visible:
        return torch.device("cuda", visible.index(address))
    return torch.device("cuda", (int(address) if address.isdigit() else slot) % torch.cuda.device_count())
