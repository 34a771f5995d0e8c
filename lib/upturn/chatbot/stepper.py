"""One optimiser step, and one evaluation, shared among the ranks."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from upturn.chatbot.examples import Example
from upturn.chatbot.graphs import Graphs
from upturn.chatbot.loss import PackedLoss, head_loss
from upturn.chatbot.models import GRAPH_SAFE, fast_dtype
from upturn.chatbot.packing import fill_rows, pack
from upturn.chatbot.ranks import Ranks
from upturn.config import Chatbot
from upturn.models.devices import any_shape_attention

_MICRO_BATCH_TOKENS = {"cpu": 512, "cuda": 6144}


class Stepper:
    """The loss is summed and then divided by the step's targets on all ranks, so their number changes nothing."""

    def __init__(self, model: Any, settings: Chatbot, width: int, ranks: Ranks) -> None:
        self.model, self._settings, self._width, self._ranks = model, settings, width, ranks
        device = ranks.device
        self._loss = PackedLoss(model, fast_dtype(device))
        self._rows_at_once = max((settings.micro_batch_tokens or _MICRO_BATCH_TOKENS[device.type]) // width, 1)

        # One buffer holds every gradient: graphs need fixed addresses, and the ranks then exchange one message.
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        sizes = [-(-parameter.numel() // 8) * 8 for parameter in parameters]
        self._gradients = torch.zeros(sum(sizes), device=device)
        for parameter, part in zip(parameters, self._gradients.split(sizes), strict=True):
            parameter.grad = part[: parameter.numel()].view_as(parameter)
        groups = [
            {"params": [p for p in parameters if p.dim() > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, settings.learning_rate, fused=True)

        self._inputs: dict[int, Tensor] = {}
        self._scale, self._total = torch.zeros((), device=device), torch.zeros((), device=device)
        tuned = settings.compile and device.type == "cuda" and model.config.model_type in GRAPH_SAFE
        self._graphs = Graphs(tuned)
        if tuned:
            # The blocks are alike, so one compilation serves them all.
            blocks = next(module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
            for block in blocks:
                block.compile()
            self._loss.head_loss = torch.compile(head_loss)

    def step(self, examples: Sequence[Example], learning_rate: float) -> Tensor:
        """Returns this rank's part of the mean loss, on the device: reading it would make the host wait."""
        self.model.train()
        self._scale.fill_(1 / sum(int(example.in_loss.sum()) for example in examples))
        self._total.zero_()
        for rows in self._own_rows(examples):
            self._graphs.run(rows.shape[1], lambda: self._backward(rows))  # noqa: B023 (it is called at once)
        norm: Tensor = torch.linalg.vector_norm(self._ranks.sum(self._gradients))
        self._gradients.mul_((self._settings.max_grad_norm / (norm + 1e-6)).clamp(max=1))
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate
        self.optimiser.step()
        self._gradients.zero_()
        # Gradients can overflow while the loss is still finite; this passes that on.
        return self._total + 0 * norm

    @torch.no_grad()
    def summed_loss(self, examples: Sequence[Example]) -> float:
        self.model.eval()
        total = torch.zeros((), dtype=torch.float64, device=self._ranks.device)
        with torch.compiler.set_stance("force_eager"), any_shape_attention():
            for rows in self._own_rows(examples):
                total += self._loss(rows)
        return float(self._ranks.sum(total))

    def _backward(self, rows: Tensor) -> None:
        with any_shape_attention():
            loss = self._loss(rows) * self._scale
        loss.backward()
        self._total += loss.detach()

    def _own_rows(self, examples: Sequence[Example]) -> Iterator[Tensor]:
        """This rank's rows. Those of one shape always arrive in the same tensor, which a graph reads."""
        rows = fill_rows([len(example.tokens) for example in examples], self._width, share_rows=self._loss.packs)
        own = [[examples[index] for index in row] for row in rows[self._ranks.rank :: self._ranks.count]]
        for packed in map(torch.from_numpy, pack(own, self._width, self._rows_at_once)):
            if self._ranks.device.type == "cpu":
                yield packed
            else:
                fixed = self._inputs.setdefault(packed.shape[1], torch.empty_like(packed, device=self._ranks.device))
                yield fixed.copy_(packed.pin_memory(), non_blocking=True)
