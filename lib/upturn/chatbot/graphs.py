"""CUDA graphs: a step of thousands of small kernels, launched as one."""

from collections.abc import Callable, Hashable

import torch


class Graphs:
    """Runs functions that work in place on tensors which outlive them. With `enabled` off, it just calls them."""

    def __init__(self, enabled: bool) -> None:
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._enabled = enabled
        if enabled:
            # The graphs never run at the same time, so they share their working memory.
            self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def run(self, key: Hashable, function: Callable[[], None]) -> None:
        if not self._enabled:
            function()
        elif key in self._graphs:
            self._graphs[key].replay()
        else:
            # The first run is a real one, and compiles whatever it needs. Capturing then runs nothing.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                function()
            torch.cuda.current_stream().wait_stream(self._stream)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                function()
            self._graphs[key] = graph
