"""The local models: COMET's examples, and ACCENT's scores. Knows nothing of Spark."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from upturn.commonsense.prompting import RELATIONS, Context, Prompts
from upturn.models.hub import loading

_EVENTS = re.compile(r"event1:\s*(.+?)\s*;\s*event2:\s*(.+?)[\s;]*", re.IGNORECASE)
_MAX_INPUT_TOKENS, _MAX_OUTPUT_TOKENS = 512, 64


class Seq2Seq:
    """Beam search as ACCENT's authors set it."""

    def __init__(self, folder: Path, device: torch.device, beams: int) -> None:
        with loading(str(folder)):
            self._tokenizer = AutoTokenizer.from_pretrained(folder)
            self._model = AutoModelForSeq2SeqLM.from_pretrained(folder).to(device).eval()
        self._beams = beams
        self._batch = max((1280 if device.type == "cuda" else 120) // beams, 1)

    @torch.inference_mode()
    def generate(self, texts: Sequence[str], count: int = 1) -> list[list[str]]:
        """The `count` best outputs for each text."""
        count, results = min(count, self._beams), dict[str, list[str]]()
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        for start in range(0, len(distinct), self._batch):
            batch = distinct[start : start + self._batch]
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=_MAX_INPUT_TOKENS, return_tensors="pt"
            )
            ids = self._model.generate(
                input_ids=inputs.input_ids.to(self._model.device),
                attention_mask=inputs.attention_mask.to(self._model.device),
                num_beams=self._beams,
                num_return_sequences=count,
                max_new_tokens=_MAX_OUTPUT_TOKENS,
                no_repeat_ngram_size=2,
                do_sample=False,
            )
            outputs = [text.strip() for text in self._tokenizer.batch_decode(ids, skip_special_tokens=True)]
            results |= {text: outputs[row * count : (row + 1) * count] for row, text in enumerate(batch)}
        return [results[text] for text in texts]


class Embedder:
    """Mean-pooled sentence vectors of length 1."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        with loading(str(folder)):
            self._tokenizer = AutoTokenizer.from_pretrained(folder)
            self._model = AutoModel.from_pretrained(folder).to(device).eval()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        inputs = self._tokenizer(list(texts), padding=True, truncation=True, max_length=128, return_tensors="pt")
        inputs = inputs.to(self._model.device)
        summed = (self._model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(summed)


def comet_examples(comet: Seq2Seq, prompts: Prompts, heads: Sequence[str]) -> list[dict[str, str]]:
    """For each head, COMET's best inference along each relation."""
    tails = iter(comet.generate([prompts.comet(head, relation) for head in heads for relation in RELATIONS]))
    return [{relation: next(tails)[0] for relation in RELATIONS} for _ in heads]


def accent_scores(
    extractor: Seq2Seq, comet: Seq2Seq, embedder: Embedder, prompts: Prompts, items: Sequence[tuple[Context, str]]
) -> list[dict[str, float]]:
    """For each (context, response): how close each extracted event is to what COMET expects, by relation."""
    asked = [(row, relation) for row in range(len(items)) for relation in RELATIONS]
    extracted = extractor.generate([prompts.extractor(*items[row], relation) for row, relation in asked])
    pairs = [
        (*place, match[1], match[2])
        for place, (text,) in zip(asked, extracted, strict=True)
        if (match := _EVENTS.fullmatch(text))
    ]
    expected = comet.generate([prompts.comet(head, relation) for _, relation, head, _ in pairs], count=10)

    scores: list[dict[str, float]] = [{} for _ in items]
    for (row, relation, _, tail), tails in zip(pairs, expected, strict=True):
        vectors = embedder.embed([tail, *tails])
        scores[row][relation] = round(max(float((vectors[1:] @ vectors[0]).max()), 0), 6)
    return scores
