"""How well a predictor does on labelled texts: the paper's Table 1, and precision against confidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upturn.labels import LABELS

_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Scores:
    probabilities: NDArray[np.float32]
    truth: NDArray[np.int64]

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Rows are true classes, columns predicted ones."""
        cells = self.truth * len(LABELS) + self.probabilities.argmax(1)
        return np.bincount(cells, minlength=len(LABELS) ** 2).reshape(len(LABELS), -1)

    @property
    def macro_recall(self) -> float:
        support = self.confusion.sum(1)
        return float((self.confusion.diagonal()[support > 0] / support[support > 0]).mean())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / len(self.truth))

    def class_table(self) -> str:
        """Table 1 of the paper, in Markdown."""
        right, support, said = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
        lines = ["| Sentiment | precision | recall | f1-score | support |", "|---|---|---|---|---|"]
        for label, hits, true, guessed in zip(LABELS, right, support, said, strict=True):
            shares = (hits / max(guessed, 1), hits / max(true, 1), 2 * hits / max(true + guessed, 1))
            lines.append(f"| {label} | {' | '.join(f'{share:.2f}' for share in shares)} | {true} |")
        return "\n".join([*lines, "", f"Accuracy {self.accuracy:.3f}, macro recall {self.macro_recall:.3f}."])

    def confidence_table(self) -> str:
        """What each value of `sentiment.min_confidence` would keep, in Markdown."""
        right, confidence = self.probabilities.argmax(1) == self.truth, self.probabilities.max(1)
        lines = ["| min_confidence | texts labelled | precision |", "|---|---|---|"]
        for threshold in _THRESHOLDS:
            if (kept := confidence >= threshold).any():
                lines.append(f"| {threshold} | {kept.mean():.0%} | {right[kept].mean():.3f} |")
        return "\n".join(lines)
