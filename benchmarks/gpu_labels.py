"""Texts to labels on a GPU, with BERT-base's shape and random weights, against the fp16 pipeline."""

import torch
import transformers

from corpora import distinct_texts, words_of
from measuring import Row, rates, seconds
from upturn.config import Sentiment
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


def compare(setup, device):
    tokenizer, folder = transformers.AutoTokenizer.from_pretrained(setup.bert_tokenizer), setup.new_folder()
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(LABELS)))
    torch.manual_seed(0)
    stock = transformers.BertForSequenceClassification(config)
    stock.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    settings = Sentiment(model=str(folder), device=device.type)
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
