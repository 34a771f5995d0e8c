import pytest
import torch

from support.models import DEVICES, save_classifier, save_language_model
from upturn.commonsense.accent import Embedder, Seq2Seq, accent_scores
from upturn.commonsense.prompting import Prompts


class Scripted:
    """Stands in for the two checkpoints whose outputs have a set form. The real class is tested below."""

    def __init__(self, answer):
        self.generate = lambda texts, count=1: [answer(text) for text in texts]


@pytest.mark.parametrize("device", DEVICES)
def test_a_relations_score_is_the_best_cosine_with_what_comet_expects(tmp_path, device):
    def extract(text):
        if "PersonX wants" in text:
            return ["event1: PersonX is tired; event2: to sleep"]
        return ["event1: PersonX is tired; event2: zzz qqq" if "PersonX feels" in text else "None"]

    comet = Scripted(lambda text: ["to run", "to sleep"] if text.startswith("PersonX is tired x") else [])
    embedder = Embedder(save_classifier(tmp_path), torch.device(device))
    (scores,) = accent_scores(Scripted(extract), comet, embedder, Prompts.load(None), [([{"text": "hi"}], "so tired")])
    assert set(scores) == {"xWant", "xReact"}
    assert 0 <= scores["xReact"] < scores["xWant"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_beam_outputs_belong_to_their_inputs_whatever_the_batch(tmp_path, device):
    model = Seq2Seq(save_language_model(tmp_path, "t5", initializer_factor=4.0), torch.device(device), beams=2)
    texts = ["a much longer input", "b", "a much longer input"]
    together = model.generate(texts, count=2)
    assert together == [model.generate([text], count=2)[0] for text in texts]
    assert together[0] != together[1]
