"""The coordinator and the callers over real sockets. Threads stand where Spark's tasks would."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator

from support.llm_server import FAULTS, LlmServer, default_answer
from upturn.commonsense.replies import expand_task, rank_task
from upturn.config import Commonsense, Llm
from upturn.errors import UpturnError
from upturn.llm.budget import Budget
from upturn.llm.caller import send_all
from upturn.llm.coordinator import Coordinator
from upturn.llm.endpoint import Endpoint
from upturn.llm.pacing import Pacer

TASK = rank_task(Commonsense(rank_max_tokens=120))


def run(url, count, *, twins=False, task=TASK, **settings):
    settings = Llm(model="m", base_url=url, **settings)
    endpoint, rows = Endpoint.resolve(settings), []
    word = "reply" if task.purpose == "rank" else "dialogue"
    requests = [(f"k{n}", endpoint.request(task, "Do it.", json.dumps({word: n})).body, None) for n in range(count)]
    pacer = Pacer(settings.requests_per_minute, settings.tokens_per_minute)
    coordinator = Coordinator(endpoint, task, pacer, Budget(settings.max_cost_usd), rows.append, lambda: None)
    shares = [requests, requests] if twins else [requests[::2], requests[1::2]]
    with coordinator.serving("127.0.0.1") as address, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda share: send_all(share, address, endpoint, task, 16), shares))
    return coordinator, rows


@pytest.mark.parametrize(
    ("quota", "settings"),
    [({"rpm": 3000, "tells_limits": False}, {"requests_per_minute": 3000}), ({"tpm": 600_000}, {})],
)
def test_two_tasks_keep_to_one_quota_that_is_set_or_learned(quota, settings):
    with LlmServer(latency=0.05, **quota) as server:
        _, rows = run(server.url, 130, **settings)
    assert (len(rows), server.counts["calls"], server.counts["over_quota"]) == (130, 130, 0)


def test_a_quota_that_nobody_tells_is_found_from_429s():
    with LlmServer(rpm=2400, tells_limits=False) as server:
        _, rows = run(server.url, 120)
    assert [row["status"] for row in rows] == ["answered"] * 120
    assert 0 < server.counts["over_quota"] < 60


def test_with_a_fifth_of_calls_failing_every_request_ends_as_an_answer_or_a_failure():
    with LlmServer(fault_share=0.2) as server:
        _, rows = run(server.url, 250, timeout_seconds=1)
    assert all(server.counts[fault] for fault in FAULTS)
    assert sorted(row["request_key"] for row in rows) == sorted(f"k{n}" for n in range(250))
    assert sum(row["status"] == "answered" for row in rows) == len(server.answered) == server.answered.total()
    reasons = {row["error"].split(":")[0] for row in rows if row["status"] == "failed"}
    assert (
        {"refused", "cut off at the token limit"}
        <= reasons
        <= {"refused", "cut off at the token limit", "malformed reply"}
    )


def test_a_speculative_twin_repeats_nothing():
    with LlmServer(latency=0.02) as server:
        _, rows = run(server.url, 60, twins=True)
    assert len(rows) == server.counts["calls"] == 60


def test_the_cap_holds_by_the_servers_own_bill():
    with LlmServer(latency=0.02) as server:
        coordinator, rows = run(server.url, 500, prices={"m": (10, 100)}, max_cost_usd=0.1)
    bill = (server.usage["prompt_tokens"] * 10 + server.usage["completion_tokens"] * 100) / 1e6
    assert coordinator.capped
    assert 0.08 < bill <= 0.1
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(bill)


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        ((404, "model_not_found", "The model `m` does not exist."), "does not exist"),
        ((429, "credit_balance_exhausted", "Top up."), "Top up"),
        ((429, "insufficient_quota", "No quota for sk-secret."), "No quota for [key]"),
        ((400, "invalid_request_error", "'response_format' is not supported."), "response_format"),
        (None, "key was refused"),
    ],
)
def test_what_cannot_succeed_stops_the_job_after_one_call(monkeypatch, refusal, said):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with LlmServer(key=None if refusal else "other") as server:
        server.refuse_with = refusal
        coordinator, rows = run(server.url, 50)
    assert said in coordinator.fatal
    assert "sk-secret" not in coordinator.fatal
    assert (server.counts["calls"], rows) == (1, [])


def test_a_request_that_is_too_long_fails_alone_and_is_not_retried():
    with LlmServer() as server:
        server.refuse_with = (400, "context_length_exceeded", "Lower max_tokens.")
        coordinator, rows = run(server.url, 5)
    assert (coordinator.fatal, server.counts["calls"], len(rows)) == (None, 5, 5)


def test_a_server_that_is_not_there_stops_the_job():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        coordinator, rows = run(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", 50, prices={"m": (1, 1)})
    assert "cannot connect" in coordinator.fatal
    assert rows == []


def test_the_environments_proxy_is_used(monkeypatch):
    with LlmServer() as proxy, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert [row["status"] for row in run(url, 3)[1]] == ["answered"] * 3
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert "cannot connect" in run(url, 3)[0].fatal


def test_a_hosted_model_needs_a_price_and_a_url_holds_no_secret():
    with pytest.raises(UpturnError, match=r"llm\.prices\.m"):
        Endpoint.resolve(Llm(model="m", base_url="https://llm.invalid/v1")).required_price()
    with pytest.raises(UpturnError, match="no user, password") as refusal:
        Endpoint.resolve(Llm(model="m", base_url="https://me:secret@llm.invalid/v1"))
    assert "secret" not in str(refusal.value)
    with pytest.raises(UpturnError, match="no default"):
        Endpoint.resolve(Llm())


def test_requests_and_the_test_servers_replies_follow_openais_spec(data):
    spec = json.loads((data.parent / "specs/openai/openapi.json").read_bytes())

    def check(name, value):
        Draft202012Validator({"$ref": f"#/components/schemas/{name}", "components": spec["components"]}).validate(value)

    with LlmServer(fault_share=0.3) as server:
        run(server.url, 12, timeout_seconds=0.3, max_attempts=1, temperature=0.5)
        run(server.url, 2, timeout_seconds=0.3, max_attempts=1, task=expand_task(Commonsense()))
    assert len(server.replies) > 5
    for body in server.bodies:
        check("CreateChatCompletionRequest", body)
    for _, reply in server.replies:
        check("CreateChatCompletionResponse", reply)


def test_replies_that_are_all_cut_off_stop_the_job_and_name_the_setting():
    with LlmServer() as server:
        server.reasoning_tokens = 500
        coordinator, _ = run(server.url, 100)
        assert server.counts["calls"] == 5
        assert "commonsense.rank_max_tokens (now 120)" in coordinator.fatal
        assert {row["status"] for row in run(server.url, 5, task=rank_task(Commonsense()))[1]} == {"answered"}


def test_content_that_is_a_list_of_parts_is_read():
    with LlmServer() as server:
        server.in_parts = True
        _, rows = run(server.url, 3)
    assert ([len(json.loads(row["response"])["ranking"]) for row in rows], server.counts["calls"]) == ([12] * 3, 3)


def test_no_schema_has_max_items_and_a_refused_schema_stops_the_job():
    with LlmServer() as server:
        server.refuse_with = (400, "BAD_REQUEST", "Invalid schema for 'rank': In context=(), 'enum' is not permitted.")
        coordinator, _ = run(server.url, 50)
    assert "Invalid schema" in coordinator.fatal
    assert server.counts["calls"] == 1
    assert "maxItems" not in json.dumps(server.bodies)


def test_a_server_that_ignores_the_output_limit_is_noticed():
    with LlmServer() as server:
        server.answer = lambda body: default_answer(body) + " " * 2000
        coordinator, rows = run(server.url, 50)
    assert "llm.max_tokens_field=max_tokens" in coordinator.fatal
    assert [row["status"] for row in rows] == ["answered"]


def test_a_model_on_loopback_with_no_price_is_still_capped():
    with LlmServer() as server:
        coordinator, rows = run(server.url, 200, max_cost_usd=0.01)
        assert coordinator.capped
        assert {row["cost_usd"] for row in rows} == {None}
        assert len(run(server.url, 200, max_cost_usd=0.01, prices={"m": (0, 0)})[1]) == 200


def test_calls_can_be_made_while_an_event_loop_is_running():
    async def as_in_a_notebook():
        return run(server.url, 3)[1]

    with LlmServer() as server:
        assert len(asyncio.run(as_in_a_notebook())) == 3


def test_a_requests_key_does_not_depend_on_its_output_limit():
    endpoint = Endpoint.resolve(Llm(model="m", base_url="http://127.0.0.1:1/v1"))
    usual, raised = (
        endpoint.request(rank_task(Commonsense(**more)), "a", "b") for more in ({}, {"rank_max_tokens": 9})
    )
    assert usual.request_key == raised.request_key == usual.former_key != raised.former_key
