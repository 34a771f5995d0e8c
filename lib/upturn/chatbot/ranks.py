"""The processes that torchrun started, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist

from upturn.models.devices import choose_device


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place, over all ranks."""
        if dist.is_initialized():
            dist.all_reduce(tensor)
        return tensor

    def agree(self, number: int) -> bool:
        numbers = torch.zeros(self.count, dtype=torch.long, device=self.device)
        numbers[self.rank] = number
        return bool((self.sum(numbers) == number).all())


@contextmanager
def joined(wanted_device: str) -> Iterator[Ranks]:
    device = choose_device(wanted_device, slot=int(os.environ.get("LOCAL_RANK", 0)))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if "RANK" not in os.environ or "MASTER_ADDR" not in os.environ:
        yield Ranks(device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
