"""What this machine has, found out without importing torch, and the caches on its disk."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

_KEEP_UNUSED_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Share:
    """The part of the machine that one process may use. By default, all of it."""

    cores: int | None = None
    # The address of the GPU that Spark assigned. With none, processes spread over the GPUs by slot.
    gpu: str | None = None
    slot: int = 0


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_gib() -> float:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return (min(total, int(limit)) if limit.isdigit() else total) / 2**30


def nvidia_gpus() -> int:
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def may_have_gpu() -> bool:
    """Whether it is worth the seconds that asking torch takes. The other devices are WSL's, AMD's and Jetson's."""
    return bool(nvidia_gpus()) or any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg", "kfd", "nvmap"))


def cache_folder(name: str = "") -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upturn" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def build_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Make a missing folder, which appears whole or not at all. The first process fills it, and the others wait."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    # One lock for the whole cache, so that `fill` may also tidy it.
    with FileLock(folder.parent / ".lock"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (staged := Path(scratch) / folder.name).mkdir()
                fill(staged)
                staged.rename(folder)


def delete_unused(cache: Path) -> None:
    """Delete the folders in a cache that nothing has touched for a month."""
    for folder in cache.iterdir():
        if folder.is_dir() and time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
