import json

import pytest
import sentencepiece
import torch
import transformers

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.labels import LABELS
from upturn.sentiment.models import resolve_model
from upturn.sentiment.pretrained import load_pretrained
from upturn.text.sample import SAMPLE


def save_and_load(folder, architecture):
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.AutoConfig.for_model(architecture, vocab_size=520, id2label=dict(enumerate(LABELS)), **shape)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    settings = Sentiment(model=str(folder))
    return load_pretrained(resolve_model(settings), settings, torch.device("cpu"))


@pytest.mark.parametrize(
    ("architecture", "name"), [("xlm-roberta", "sentencepiece.bpe.model"), ("deberta-v2", "spm.model")]
)
def test_a_model_with_only_a_sentencepiece_file_loads(tmp_path, architecture, name):
    with (tmp_path / name).open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(input=str(SAMPLE), model_writer=file, vocab_size=500, minloglevel=2)
    classifier, text = save_and_load(tmp_path, architecture), "So good to see you"
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / name)).encode(text, out_type=str)
    assert classifier.tokenizer.encode(text).tokens[1:-1] == pieces
    assert classifier.predict([text]).shape == (1, 3)


# A download from the hub leaves out `bpe.codes`.
@pytest.mark.parametrize("files", [["vocab.txt", "bpe.codes"], ["vocab.txt"]])
def test_a_model_with_no_fast_tokenizer_is_refused_with_the_reason(tmp_path, files):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertweetTokenizer"}))
    for name in files:
        (tmp_path / name).write_text("a b 1\n")
    with pytest.raises(UpturnError, match=r"BertweetTokenizer, runs only in Python.*Choose a model"):
        save_and_load(tmp_path, "roberta")
