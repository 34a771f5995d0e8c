import numpy as np
import pytest

from upturn.errors import UpturnError
from upturn.exchanges.adaptation import adapt
from upturn.exchanges.judge import Evidence
from upturn.exchanges.review_file import read_review, write_review
from upturn.exchanges.sampling import accuracy


def test_a_review_file_survives_a_spreadsheet():
    rows = [
        {"exchange_key": key, "before_text": "=1+1", "reply_text": "café", "after_text": "a;b"}
        for key in ("12e45", "b", "c")
    ]
    written = write_review(rows).decode("utf-8-sig")
    assert "x12e45,'=1+1,café" in written
    saved = 'My review\r\nID;Before;Reply;After;Verdict\r\nx12e45;;café;"a;b"; Rise \r\n;;;;\r\nxb;;;;-1\r\nxc;;;;\r\n'
    assert [row[:2] for row in read_review(saved.encode("cp1252"), "f", "utf-8")] == [
        ("12e45", "rise"),
        ("b", "fall"),
        ("c", None),
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id,verdict\nxa,rise\nxb,maybe", "line 3: 'maybe'"),
        ("id,verdict\nxa,rise\nxa,fall", "another verdict"),
        ("a,b", "no `id`"),
    ],
)
def test_a_bad_review_file_gets_a_line(content, said):
    with pytest.raises(UpturnError, match=said):
        read_review(content.encode(), "f", "utf-8")


def test_the_intervals_cover_the_truth():
    rng, sizes, rates = np.random.default_rng(0), np.array([9000, 800, 300, 200]), np.array([0.01, 0.2, 0.6, 0.9])
    precision, recall, covered = 360 / 500, 360 / (sizes @ rates), 0
    for _ in range(100):
        cells = [
            {"exchanges": n, "reviews": 75, "rises": rng.binomial(75, p), "is_picked": p > 0.5, "mean_p": p}
            for n, p in zip(sizes, rates, strict=True)
        ]
        found = accuracy(cells)
        covered += np.array(
            [each.low <= truth <= each.high for each, truth in ((found.precision, precision), (found.recall, recall))]
        )
    assert covered.min() >= 88


@pytest.mark.parametrize("signal", [0, 1])
def test_an_adaptation_is_kept_only_if_it_is_better(signal):
    rng = np.random.default_rng(0)
    known, inputs = rng.normal(size=300) * 3, rng.normal(size=(300, 20)).astype(np.float32) * 3
    rose = rng.random(300) < 1 / (1 + np.exp(-known - signal * inputs[:, 0]))
    evidence = Evidence(np.stack([0 * known, known], 1).astype(np.float32), inputs)
    fit = adapt(evidence, np.stack([~rose, rose], 1).astype(np.float32), np.arange(300).astype(str), np.ones(300))
    assert fit.is_better == bool(signal)
