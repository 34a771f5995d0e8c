import json
import shutil

import pytest
import transformers

from support.models import save_classifier
from upturn.cli import main
from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.sentiment.classify import Labeller
from upturn.sentiment.models import resolve_model


def test_classes_are_read_by_name(tmp_path):
    folder = save_classifier(tmp_path, classes=["POS", "Negative", "neu"])
    assert resolve_model(Sentiment(model=folder)).classes == ("positive", "negative", "neutral")


@pytest.mark.parametrize("classes", [["LABEL_0", "LABEL_1", "LABEL_2"], ["1", "2", "3"], ["NEGATIVE", "POSITIVE"]])
def test_other_classes_need_a_mapping(tmp_path, classes):
    folder = save_classifier(tmp_path, classes=classes)
    with pytest.raises(UpturnError, match=r"sentiment\.labels"):
        resolve_model(Sentiment(model=folder))
    labels = dict(zip(classes, ["positive", "negative", "neutral"], strict=False))
    assert resolve_model(Sentiment(model=folder, labels=labels)).classes == tuple(labels.values())


def test_the_key_follows_the_weights_and_not_the_path(tmp_path):
    first = resolve_model(Sentiment(model=save_classifier(tmp_path / "a"))).key
    assert resolve_model(Sentiment(model=str(shutil.copytree(tmp_path / "a", tmp_path / "b")))).key == first
    assert resolve_model(Sentiment(model=save_classifier(tmp_path / "a", seed=1))).key != first


def test_stored_scores_keep_their_key_and_full_precision_has_its_own():
    assert resolve_model(Sentiment()).key == "85169bcd14985d54"
    assert resolve_model(Sentiment(precision="full")).key != "85169bcd14985d54"


def test_a_model_with_no_trained_head_is_refused(tmp_path):
    transformers.AutoModel.from_pretrained(save_classifier(tmp_path)).save_pretrained(tmp_path)
    with pytest.raises(UpturnError, match="no trained weights"):
        Labeller(Sentiment(model=str(tmp_path)))


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_classify_with_the_default_model(tmp_path, capsys, newline):
    lines = [
        "I love this, thank you!",
        "",
        "The meeting is on Tuesday at 3pm in room 4.",
        "This is awful &amp; I hate it 😊",
        "😢",
    ]
    (tmp_path / "a.txt").write_text("\ufeff" + newline.join(lines))
    main(["classify", str(tmp_path / "a.txt")])
    verdicts = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(v["model_label"], v["emoji_label"], v["label"]) for v in verdicts] == [
        ("positive", None, "positive"),
        (None, None, None),
        ("neutral", None, "neutral"),
        ("negative", "positive", None),
        (None, "negative", "negative"),
    ]
    assert sum(verdicts[0][f"p_{label}"] for label in ("negative", "neutral", "positive")) == pytest.approx(1, abs=1e-4)
