"""Texts to labels: upturn's classifier against `transformers.pipeline`, on one model and the same texts."""

import argparse
import tempfile
import time
from statistics import median

import numpy as np
import torch
import transformers

from corpora import distinct_words, hardware
from upturn.config import Sentiment
from upturn.devices import choose_device
from upturn.labels import LABELS
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.models import resolve_model


def random_bert_base(tokenizer_name, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(LABELS)))
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="one text a line")
    parser.add_argument("--model", default="default")
    parser.add_argument("--random-bert-base", metavar="TOKENIZER", help="use random weights of BERT-base's shape")
    parser.add_argument("--texts", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    texts = distinct_words(arguments.files)[: arguments.texts]
    device = choose_device("auto")
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = arguments.random_bert_base
        settings = Sentiment(model=random_bert_base(tokenizer, folder) if tokenizer else arguments.model)
        spec = resolve_model(settings)
        ours = load_classifier(spec, settings, device)
        # A second copy of the same weights, in the same precision, run by the stock forward pass.
        stock = load_classifier(spec, settings, device).model
        tokenizer = transformers.AutoTokenizer.from_pretrained(spec.folders[0])
    pipeline = transformers.pipeline("text-classification", model=stock, tokenizer=tokenizer, device=device)

    def peer(batch, size):
        """Its class scores are summed into three as ours are, which matters for a model of five stars."""
        results = pipeline(batch, batch_size=size, top_k=None, truncation=True, max_length=settings.max_tokens)
        classes = {name: spec.classes[index] for index, name in stock.config.id2label.items()}
        return [[sum(c["score"] for c in row if classes[c["label"]] == label) for label in LABELS] for row in results]

    sizes, trial = ((64, 128, 256, 512, 1024), 4096) if device.type == "cuda" else ((1, 4, 8, 16, 32, 64), 256)
    peer(texts[:trial], sizes[-1]), ours.predict(texts[: 8 * trial])
    best = min(sizes, key=lambda size: timed(peer, texts[:trial], size)[0])

    rounds = [(timed(peer, texts, best), timed(ours.predict, texts)) for _ in range(arguments.repeats)]
    peer_rate, our_rate = (len(texts) / median(round[side][0] for round in rounds) for side in (0, 1))
    expected, got = (np.array(result) for _, result in rounds[0])
    name = "BERT-base's shape" if arguments.random_bert_base else arguments.model
    print(f"{name}, {stock.dtype}; {len(texts):,} distinct texts; {hardware()}; median of {arguments.repeats}")
    print(f"transformers.pipeline, batch {best} (best of {sizes}): {peer_rate:,.0f} texts/s")
    print(f"upturn: {our_rate:,.0f} texts/s, {our_rate / peer_rate:.2f}x")
    print(f"labels equal: {(expected.argmax(1) == got.argmax(1)).mean():.2%}")
    print(f"largest difference in a probability: {np.abs(expected - got).max():.1e}")


if __name__ == "__main__":
    main()
