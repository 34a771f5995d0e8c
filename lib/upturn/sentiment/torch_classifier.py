"""The classifier in PyTorch: for GPUs, for training, and for architectures that are not BERT's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from tokenizers import Tokenizer

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.labels import Label
from upturn.sentiment.classifier import Classifier, Probabilities
from upturn.sentiment.encoder import logits
from upturn.sentiment.tokens import Tokens, batch_spans

# A CPU is fastest while a batch's activations stay in its cache; a GPU needs big batches to stay busy.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 65536}


def no_fast_tokenizer(model: str, tokenizer_class: str) -> UpturnError:
    return UpturnError(
        f"Cannot load the model {model}: its tokenizer, {tokenizer_class}, runs only in Python, and upturn needs a "
        "fast one, from the `tokenizers` library. Choose a model that has one, as BERT, RoBERTa and DeBERTa do."
    )


class TorchClassifier(Classifier):
    def __init__(self, model: Any, tokenizer: Any, classes: Sequence[Label], settings: Sentiment) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise no_fast_tokenizer(tokenizer.name_or_path, type(tokenizer).__name__)
        self.model = model
        self.batch_tokens = settings.batch_tokens or _BATCH_TOKENS[model.device.type]
        # RoBERTa's position table has two rows that no token can use.
        positions = getattr(model.config, "max_position_embeddings", settings.max_tokens + 2) - 2
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        backend.no_padding()
        backend.enable_truncation(min(settings.max_tokens, tokenizer.model_max_length, positions))
        super().__init__(backend, classes)

    @torch.inference_mode()
    def _start(self, tokens: Tokens) -> Callable[[], Probabilities]:
        while True:
            try:
                batches = (tokens.cut(*span) for span in batch_spans(tokens.lengths, self.batch_tokens))
                return partial(self._finish, tokens, torch.cat([logits(self.model, batch) for batch in batches]))
            except RuntimeError as error:
                out_of_memory = isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error)
                if not out_of_memory or self.batch_tokens <= tokens.lengths[-1]:
                    raise
                self.batch_tokens //= 2

    @torch.inference_mode()
    def _finish(self, tokens: Tokens, scores: torch.Tensor) -> Probabilities:
        if self.model.dtype != torch.float32 and not scores.isfinite().all():
            # Some models overflow half precision.
            self.model.float()
            return self._start(tokens)()
        scores, classes = scores.float(), len(self._to_labels)
        return self._by_label(torch.cat([scores[:, :classes].softmax(-1), scores[:, classes:]], 1).cpu().numpy())
