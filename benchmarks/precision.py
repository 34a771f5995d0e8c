"""What the default precision costs: its labels and macro recall, against full precision's, on held-out texts."""

import argparse
from pathlib import Path

import numpy as np

from upturn import Labeller
from upturn.config import Sentiment, TrainSentiment
from upturn.labels import LABELS
from upturn.sentiment.examples import load_splits
from upturn.sentiment.scoring import Scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="labelled texts, as for `upturn train-sentiment`")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    # The default model was trained with these shares, so of its own data, these are the texts that it never saw.
    splits = load_splits(arguments.files, [], TrainSentiment(validation_share=0.03, test_share=0.04))
    texts, labels = zip(*splits.validation, *splits.test, strict=True)
    truth = np.array(list(map(LABELS.index, labels)))

    results = {}
    for precision in ("full", "auto"):
        verdicts = Labeller(Sentiment(model=arguments.model, precision=precision)).label(texts)
        scores = np.array([[verdict[f"p_{label}"] for label in LABELS] for verdict in verdicts])
        results[precision] = scores, np.array([str(verdict["label"]) for verdict in verdicts])
        print(f"{precision}: macro recall {Scores(scores, truth).macro_recall:.4f} on {len(texts):,} texts")
    (exact, exact_votes), (rough, rough_votes) = results.values()
    print(f"equal model_label {(exact.argmax(1) == rough.argmax(1)).mean():.2%}")
    print(f"equal label {(exact_votes == rough_votes).mean():.2%}")
    errors = abs(exact - rough).max(1)
    print(f"a probability differs by {errors.mean():.4f} on average, and by {errors.max():.3f} at most")


if __name__ == "__main__":
    main()
