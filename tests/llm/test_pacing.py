import pytest
from hypothesis import given
from hypothesis import strategies as st

from upturn.llm.outcomes import Outcome, read_reply
from upturn.llm.pacing import Pacer


@given(st.lists(st.integers(1, 3000), min_size=50, max_size=200), st.integers(60, 6000), st.integers(10**4, 10**7))
def test_no_stretch_of_time_passes_either_limit(sizes, rpm, tpm):
    pacer, now, sent = Pacer(rpm, tpm), 0.0, []
    for size in sizes:
        now += pacer.wait(now)
        pacer.send(now, size)
        sent.append(now)
    for start in range(0, len(sizes) - 1, 7):
        minutes = (sent[-1] - sent[start] + 0.051) / 60
        assert len(sizes[start:-1]) <= rpm * minutes
        assert sum(sizes[start:-1]) <= tpm * minutes


def test_an_even_load_uses_the_quota():
    pacer, now = Pacer(600, None), 0.0
    for _ in range(600):
        now += pacer.wait(now) + 0.003
        pacer.send(now, 1)
    assert 60 < now < 61.5


def test_retry_after_holds_every_request_and_the_lower_limit_wins():
    pacer = Pacer(1000, None)
    pacer.learn(5, Outcome("throttled", retry_after=7, requests_per_minute=500, tokens_per_minute=9000))
    assert (pacer.wait(6), pacer.limits) == (6, [500, 9000])


@pytest.mark.parametrize(
    ("headers", "wait"),
    [({"retry-after": "2"}, 2), ({"retry-after-ms": "250", "retry-after": "1"}, 0.25), ({"retry-after": "soon"}, None)],
)
def test_headers(headers, wait):
    outcome = read_reply(429, "<html>", headers | {"x-ratelimit-limit-tokens": "-1"}, str)
    assert (outcome.kind, outcome.retry_after, outcome.tokens_per_minute) == ("throttled", wait, None)


def test_a_stray_429_at_the_start_costs_seconds():
    pacer, now, sent = Pacer(None, None), 0.2, 0
    pacer.learn(0.1, Outcome("answered"))
    pacer.learn(0.2, Outcome("throttled"))
    while now < 10 and sent < 1000:
        now += pacer.wait(now)
        pacer.send(now, 1)
        sent += 1
    assert sent == 1000
