"""Texts to labels on a GPU, with BERT-base's shape and random weights, against the fp16 pipeline."""

import numpy as np
import torch
import transformers

from corpora import distinct_texts, words_of
from measuring import Row, rates, seconds
from upturn.config import Sentiment
from upturn.exchanges.features import features
from upturn.exchanges.judge import ENCODER, default_judge
from upturn.labels import LABELS
from upturn.machine import Share
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.models import resolve_model

BATCH_SIZES = (64, 128, 256, 512, 1024)


def gpu_labels(setup):
    if not torch.cuda.is_available():
        yield Row("Texts to labels, GPU", remark="not measured")
        return
    yield from compare(setup, torch.device("cuda"))


def gpu_judge(setup):
    if not torch.cuda.is_available():
        yield Row("Labelling and judging, GPU", remark="not measured")
        return
    yield from judging(setup, torch.device("cuda"))


def random_classifier(setup, device, **shape):
    """Its tokenizer, the model, and the settings under which upturn finds them."""
    tokenizer, folder = transformers.AutoTokenizer.from_pretrained(setup.bert_tokenizer), setup.new_folder()
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(LABELS)), **shape)
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer, model, Sentiment(model=str(folder), device=device.type)


def judging(setup, device):
    """The default model's shape. Each text begins an exchange with the two after it."""
    _, _, settings = random_classifier(setup, device, hidden_size=384, intermediate_size=1536, num_hidden_layers=8)
    spec, judge = resolve_model(settings), default_judge()
    plain, shared = (load_classifier(each, settings, Share()) for each in (spec, spec.with_readout(ENCODER)))
    texts = distinct_texts(setup.lines, setup.size(100_000))
    words = list(map(words_of, texts))

    def label_and_judge():
        vectors = shared.predict(words).astype(np.float16)
        turns = np.stack([features([text], [vector.tobytes()]) for text, vector in zip(texts, vectors, strict=True)])
        judge.p_outcomes(turns[:-2], turns[2:]), judge.expected_rise(turns[:-2], turns[1:-1])

    plain.predict(words[:1000]), shared.predict(words[:1000])
    alone, both = setup.medians(lambda: seconds(plain.predict, words), lambda: seconds(label_and_judge))
    setup.profile("gpu_judge", label_and_judge)
    yield rates("Labelling and judging, GPU", len(texts), "texts/s", alone, both, "the peer only labels")


def compare(setup, device):
    tokenizer, stock, settings = random_classifier(setup, device)
    ours = load_classifier(resolve_model(settings), settings, Share())
    pipeline = transformers.pipeline("text-classification", stock.half().eval(), tokenizer=tokenizer, device=device)

    def peer(texts, size):
        return pipeline(texts, batch_size=size, truncation=True, max_length=settings.max_tokens)

    words = list(map(words_of, distinct_texts(setup.lines, setup.size(100_000))))
    trial = words[: setup.size(4096)]
    peer(trial, BATCH_SIZES[-1]), ours.predict(trial)
    size = min(BATCH_SIZES, key=lambda size: seconds(peer, trial, size))
    same = [
        LABELS[best] == row["label"] for best, row in zip(ours.predict(trial).argmax(1), peer(trial, size), strict=True)
    ]
    for texts in (words[: setup.size(1000)], words):
        times = setup.medians(
            lambda texts=texts: seconds(peer, texts, size), lambda texts=texts: seconds(ours.predict, texts)
        )
        remark = f"batch {size}; {sum(same) / len(same):.1%} equal labels"
        yield rates(f"Texts to labels, GPU, {len(texts):,} texts", len(texts), "texts/s", *times, remark)
    setup.profile("gpu_labels", ours.predict, words)
