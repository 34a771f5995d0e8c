"""An OpenAI-compatible server on loopback, with quotas, faults, a bill and the Batch API."""

import asyncio
import hashlib
import json
import random
import sys
import threading
import time
from collections import Counter

from aiohttp import web

MOODS = ("is lovely 😊", "is awful 😢")
FAULTS = ("429", "500", "timeout", "cut_off", "malformed", "refusal")


def error(status, code, message="No.", headers=None, param=None):
    body = {"error": {"message": message, "type": code, "param": param, "code": code}}
    return web.json_response(body, status=status, headers=headers)


def default_answer(body):
    """Follows the schema. Expansions name their relation in code, and rankings are random."""
    rng = random.Random(json.dumps(body["messages"]))
    if '"reply"' in body["messages"][-1]["content"]:
        return json.dumps({"ranking": rng.sample(range(1, 13), 12)})
    names = body["response_format"]["json_schema"]["schema"]["required"]
    return json.dumps(
        {name: f"Reply {index} of {rng.random():.6f} {MOODS[index % 2]}" for index, name in enumerate(names)}
    )


class Bucket:
    """A limit for each minute, enforced over one second, as Azure does."""

    def __init__(self, per_minute):
        self.rate = per_minute / 60 if per_minute else 1e18
        self.level, self.at = self.rate, time.monotonic()

    def shortfall(self, amount):
        now = time.monotonic()
        self.level, self.at = min(self.level + (now - self.at) * self.rate, max(self.rate, amount)), now
        return (amount - self.level) / self.rate


class LlmServer:
    def __init__(self, *, rpm=None, tpm=None, latency=0.0, fault_share=0.0, key=None, tells_limits=True):
        self.latency, self.fault_share, self.key = latency, fault_share, key
        self.answer, self.refuse_with = default_answer, None
        self.buckets = (Bucket(rpm), Bucket(tpm))
        limits = {"x-ratelimit-limit-requests": rpm, "x-ratelimit-limit-tokens": tpm}
        self.headers = {name: str(limit) for name, limit in limits.items() if limit and tells_limits}
        self.counts, self.answered, self.usage = Counter(), Counter(), Counter()
        self.bodies, self.admitted, self.replies = [], [], []
        self.files, self.batches, self.lose_batch_reply = {}, {}, False
        self.reasoning_tokens, self.in_parts = 0, False
        self._random = random.Random(0)

    def __enter__(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/v1/files", self._upload)
        app.router.add_get("/v1/files/{id}/content", self._download)
        app.router.add_post("/v1/batches", self._create_batch)
        app.router.add_get("/v1/batches", self._list_batches)
        app.router.add_get("/v1/batches/{id}", self._get_batch)
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        async def stop():
            await self._runner.cleanup()
            stalled = asyncio.all_tasks() - {asyncio.current_task()}
            for task in stalled:
                task.cancel()
            await asyncio.gather(*stalled, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def quota_used(self, which):
        """The share of the request (0) or token (1) quota in use over the middle 80% of the admitted calls."""
        steady = self.admitted[len(self.admitted) // 10 : -len(self.admitted) // 10]
        used = sum((1, tokens)[which] for _, tokens in steady[:-1])
        return used / (steady[-1][0] - steady[0][0]) / self.buckets[which].rate

    async def _chat(self, request):
        raw = await request.read()
        body = json.loads(raw)
        self.counts["calls"] += 1
        self.bodies.append(body)
        if self.key and request.headers["Authorization"] != f"Bearer {self.key}":
            return error(401, "invalid_api_key", f"Incorrect API key provided: {request.headers['Authorization']}")
        if self.refuse_with:
            return error(*self.refuse_with)
        amounts = (1, len(raw) / 4 + body["max_completion_tokens"])
        if (wait := max(map(Bucket.shortfall, self.buckets, amounts))) > 0:
            self.counts["over_quota"] += 1
            return error(429, "rate_limit_exceeded", headers=self.headers | {"retry-after-ms": str(wait * 1000)})
        for bucket, amount in zip(self.buckets, amounts, strict=True):
            bucket.level -= amount
        self.admitted.append((time.monotonic(), amounts[1]))

        fault = self._random.choice(FAULTS) if self._random.random() < self.fault_share else None
        self.counts[fault] += 1
        await asyncio.sleep(30 if fault == "timeout" else self.latency)
        if fault in ("429", "500", "timeout"):
            return (
                error(429, "slow_down", headers={"retry-after": "0.05"})
                if fault == "429"
                else error(500, "server_error")
            )
        return web.json_response(self._completion(body, fault), headers=self.headers)

    def _completion(self, body, fault=None):
        text = self.answer(body)
        fault = "cut_off" if body["max_completion_tokens"] < self.reasoning_tokens else fault
        content = {"cut_off": text[:20], "malformed": text[:-3], "refusal": None}.get(fault, text)
        if self.in_parts:
            content = [{"type": "reasoning", "summary": [{"text": "[1]"}]}, {"type": "text", "text": content}]
        message = {"role": "assistant", "content": content, "refusal": "I cannot." if fault == "refusal" else None}
        usage = {"prompt_tokens": len(json.dumps(body["messages"])) // 4, "completion_tokens": len(text) // 4}
        self.usage.update(usage)
        if not fault:
            # A question that is asked again under another output limit is still the same question.
            self.answered[hashlib.md5(json.dumps([body["model"], body["messages"]]).encode()).hexdigest()] += 1
        choice = {
            "index": 0,
            "message": message,
            "logprobs": None,
            "finish_reason": "length" if fault == "cut_off" else "stop",
        }
        reply = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [choice],
        }
        self.replies.append(
            (time.monotonic(), reply := reply | {"usage": usage | {"total_tokens": sum(usage.values())}})
        )
        return reply

    async def _upload(self, request):
        content = (await request.post())["file"].file.read()
        self.files[name := f"file-{len(self.files)}"] = content
        details = {"bytes": len(content), "created_at": 1, "filename": "in.jsonl", "status": "processed"}
        return web.json_response({"id": name, "object": "file", "purpose": "batch"} | details)

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create_batch(self, request):
        name = f"batch_{len(self.batches)}"
        self.batches[name] = await request.json() | {
            "id": name,
            "object": "batch",
            "status": "in_progress",
            "created_at": 1,
        }
        return error(500, "server_error") if self.lose_batch_reply else web.json_response(self.batches[name])

    async def _list_batches(self, request):
        return web.json_response({"object": "list", "data": list(self.batches.values()), "has_more": False})

    async def _get_batch(self, request):
        return web.json_response(self.batches[request.match_info["id"]])

    def batch_lines(self, name):
        return [json.loads(line) for line in self.files[self.batches[name]["input_file_id"]].splitlines()]

    def end_batch(self, name, status="completed", answers=None):
        """Answer the first `answers` requests, in reverse order. The next gets an error line, and the rest nothing."""
        lines, batch = self.batch_lines(name), self.batches[name]
        batch["status"] = status
        if status == "failed":
            batch["errors"] = {
                "object": "list",
                "data": [{"code": "token_limit_exceeded", "message": "Queue is full."}],
            }
            return
        done, rest = lines[:answers], lines[len(lines[:answers]) :]
        output = [
            {"response": {"status_code": 200, "body": self._completion(line["body"])}, "error": None} for line in done
        ]
        errors = [{"response": None, "error": {"code": "batch_expired", "message": "Too late."}}] * len(rest[:1])
        for field, asked, results in (("output_file_id", done, output), ("error_file_id", rest, errors)):
            if results:
                rows = [
                    {"custom_id": line["custom_id"], **result} for line, result in zip(asked, results, strict=False)
                ]
                batch[field] = f"file-{len(self.files)}"
                self.files[batch[field]] = "".join(json.dumps(row) + "\n" for row in reversed(rows)).encode()


if __name__ == "__main__":
    # For benchmarks: serve with the given latency until standard input closes.
    with LlmServer(latency=float(sys.argv[1])) as server:
        print(server.url, flush=True)
        sys.stdin.read()
