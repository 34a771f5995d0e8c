"""The model that a Python worker keeps between tasks."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pyspark import TaskContext

from upturn.machine import Share

Model = TypeVar("Model")

# Spark reuses its Python workers, so this outlives a task.
_loaded: dict[tuple[str, str | None], Any] = {}


def worker_model(key: str, load: Callable[[Share], Model]) -> Model:
    """Load once for each worker, on the GPU that Spark assigned and within the task's cores."""
    task = TaskContext.get()
    assert task is not None
    gpu = task.resources().get("gpu")
    address = gpu.addresses[0] if gpu else None
    if (key, address) not in _loaded:
        os.environ["RAYON_NUM_THREADS"] = str(task.cpus())
        for other in [held for held in _loaded if held[0] != key]:
            del _loaded[other]
        _loaded[key, address] = load(Share(task.cpus(), address, task.partitionId()))
    return cast(Model, _loaded[key, address])
