import json
import random

import pytest

from support.models import save_classifier
from upturn.config import Sentiment, TrainSentiment, load_settings
from upturn.errors import UpturnError
from upturn.sentiment.classify import Labeller
from upturn.sentiment.examples import load_splits
from upturn.sentiment.training import train_sentiment

WORDS = {"negative": "zzz", "neutral": "mmm", "positive": "yyy"}
STARS = {"negative": (1, 2), "neutral": (3,), "positive": (4, 5)}
HALF_HELD_OUT = TrainSentiment(validation_share=0.25, test_share=0.25)


def rows(count=240):
    rng = random.Random(0)
    for index in range(count):
        label = list(WORDS)[index % 3]
        yield f"{WORDS[label]} {index} {WORDS[label]}", label, rng.choice(STARS[label])


def everything(splits):
    return sorted(splits.train + splits.validation + splits.test)


@pytest.mark.parametrize(("architecture", "rank"), [("bert", 8), ("bert", 0), ("roberta", 8), ("distilbert", 8)])
def test_a_trained_model_learns_and_loads_back(tmp_path, architecture, rank):
    base = save_classifier(tmp_path / "base", architecture, classes=["LABEL_0", "LABEL_1"], spread=0.1)
    data = tmp_path / "reviews.csv"
    data.write_text("content,score\n" + "".join(f"{text},{stars}\n" for text, _, stars in rows()))
    recipe = {"base_model": base, "lora_rank": rank, "epochs": 5, "batch_size": 16, "learning_rate": 5e-3}
    settings = load_settings(pairs=[f"train_sentiment.{key}={value}" for key, value in recipe.items()])

    card = train_sentiment([data], [], tmp_path / "out", settings)

    assert "| Sentiment | precision | recall | f1-score | support |" in card
    assert "macro recall 1.000" in card
    assert (tmp_path / "out" / "adapter_config.json").exists() == bool(rank)
    verdicts = Labeller(Sentiment(model=str(tmp_path / "out"))).label([f"{word} 7 {word}" for word in WORDS.values()])
    assert [verdict["model_label"] for verdict in verdicts] == list(WORDS)
    with pytest.raises(UpturnError, match="already holds files"):
        train_sentiment([data], [], tmp_path / "out", settings)


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("a.csv", "\ufeffMy reviews\r\n\r\n Review Text ;Rating\r\n", "{text};{stars}.0\r\n"),
        ("a.tsv", "", "123\t{label}\t{text}\t\n"),
        ("a.jsonl", "", '{{"Text": "{text}", "label": "{label}"}}\n'),
    ],
)
def test_every_layout_gives_the_same_examples(tmp_path, name, header, line):
    body = "".join(line.format(text=text, label=label, stars=stars) for text, label, stars in rows(30))
    (tmp_path / name).write_bytes((header + body).encode())
    found = everything(load_splits([tmp_path / name], [], HALF_HELD_OUT))
    assert found == sorted((text, label) for text, label, _ in rows(30))


def test_no_text_is_in_two_splits_and_conflicts_are_dropped(tmp_path):
    lines = [f"{text},{label}" for text, label, _ in rows(60)]
    copies = [line.upper().replace(",", "!,") for line in lines]
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *lines, *copies, "hm,positive", "hm,negative"]))
    (tmp_path / "test.csv").write_text("\n".join(["text,label", *lines[:9]]))
    splits = load_splits([tmp_path / "a.csv"], [tmp_path / "test.csv"], HALF_HELD_OUT)
    assert everything(splits) == sorted((text, label) for text, label, _ in rows(60))
    assert len(splits.test) == 9
    assert splits.dropped == {"duplicates": 60, "conflicting labels": 2, "also in the test files": 9}


@pytest.mark.parametrize("numbers", [(0, 1, 2), (1, 2, 3), (0, 2, 4)])
def test_the_order_of_class_numbers_is_not_guessed(tmp_path, numbers):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": f"t{n}", "label": n}) + "\n" for n in numbers))
    with pytest.raises(UpturnError, match="no texts labelled"):
        load_splits([tmp_path / "a.jsonl"], [], HALF_HELD_OUT)
