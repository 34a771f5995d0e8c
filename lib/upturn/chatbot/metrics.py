"""The paper's automatic metrics: Context and Fluency (Pang et al. 2020) and BLEU; and distinct-n."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from upturn.chatbot.likelihood import log_likelihoods
from upturn.chatbot.models import max_positions

_RESAMPLES = 2000


def raw_scores(
    model: Any, tokenizer: Any, queries: Sequence[str], replies: Sequence[str], per_token: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Raw context and fluency. An empty reply scores -inf; the fluency of one token is undefined, and NaN."""
    half = max_positions(model) // 2

    def encode(texts: Sequence[str]) -> list[list[int]]:
        return list(
            tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
        )

    befores = [ids[-half:] or [tokenizer.eos_token_id] for ids in encode(queries)]
    afters = [ids[:half] for ids in encode([f" {reply}" for reply in replies])]
    context = np.array(
        log_likelihoods(model, [b + a for b, a in zip(befores, afters, strict=True)], list(map(len, befores)))
    )
    if per_token:
        context /= [max(len(ids), 1) for ids in afters]

    alone = [ids[:half] or [0] for ids in encode(replies)]
    fluency = np.array(log_likelihoods(model, alone, [1] * len(alone))) / [len(ids) - 1 or np.nan for ids in alone]
    empty = np.array([not reply.strip() for reply in replies])
    return np.where(empty, -np.inf, context), np.where(empty, -np.inf, fluency)


def normalised(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale to 0..1 from the 5th percentile. Give it all systems' scores together, so that they share that cutoff."""
    finite = raw[np.isfinite(raw)]
    cutoff = np.percentile(finite, 5) if len(finite) else -1.0
    scaled: NDArray[np.float64] = (np.maximum(raw, cutoff) - cutoff) / abs(cutoff)
    return scaled


def bleu(replies: Sequence[str], references: Sequence[str]) -> list[float]:
    metric = BLEU(effective_order=True)
    return [
        min(metric.sentence_score(reply, [human]).score / 100, 1)
        for reply, human in zip(replies, references, strict=True)
    ]


def distinct(replies: Sequence[str], n: int) -> float:
    """The share of word n-grams that are distinct, over all replies (Li et al. 2016)."""
    words = [reply.casefold().split() for reply in replies]
    grams = [tuple(each[start : start + n]) for each in words for start in range(len(each) - n + 1)]
    return len(set(grams)) / len(grams) if grams else 0.0


def bootstrap_interval(values: NDArray[np.float64], seed: int) -> tuple[float, float]:
    random = np.random.default_rng(seed)
    low, high = np.percentile([random.choice(values, len(values)).mean() for _ in range(_RESAMPLES)], [2.5, 97.5])
    return float(low), float(high)
