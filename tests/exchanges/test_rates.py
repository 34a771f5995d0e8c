import numpy as np

from upturn.exchanges.rates import kind_rates


def cells(rng, kinds, chance):
    return [
        {
            "kind": kind,
            "mood": mood,
            "exchanges": (n := sizes[mood]),
            "rise": rng.binomial(n, chance(kind, mood)),
            "fall": 0,
        }
        for kind, sizes in enumerate(kinds)
        for mood in (0, 1)
    ]


def test_a_reply_that_only_goes_to_unhappy_people_gets_no_credit_for_that():
    rows = kind_rates(
        cells(np.random.default_rng(0), [(900, 100), (100, 900), (5, 5)], lambda _, mood: (0.4, 0.05)[mood])
    )
    assert [row["verdict"] for row in rows] == ["unclear", "unclear", "too few"]
    assert rows[0]["rises"] > 3 * rows[1]["rises"]
    assert abs(rows[0]["rise_rate"] - rows[1]["rise_rate"]) < 0.03


def test_chance_alone_seldom_makes_a_claim():
    rng = np.random.default_rng(0)
    runs = [kind_rates(cells(rng, [(20, 20)] * 20, lambda *_: 0.08)) for _ in range(200)]
    assert sum(any(row["verdict"] != "unclear" for row in rows) for rows in runs) <= 10
