"""LLM calls from Spark, against a loopback server: use of a quota, and calls a second against a pool of threads."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
from pyspark.sql import functions as F

from measuring import Row, rates
from upturn.commonsense.prompting import RELATIONS, Prompts
from upturn.commonsense.replies import rank_task
from upturn.config import Commonsense, Llm, Settings
from upturn.llm.endpoint import Endpoint
from upturn.llm.spark.asking import Asker
from upturn.pipeline.opening import writing
from upturn.spark.session import get_spark, task_slots

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from support.llm_server import LlmServer  # noqa: E402

TASK = rank_task(Commonsense(rank_max_tokens=120))
LATENCY = 0.2


def requests(spark, endpoint, count):
    body, *_ = endpoint.request(
        TASK, *Prompts.load(None).rank([{"speaker": "User 1", "text": "Hello."}], "NUMBER", RELATIONS)
    )
    numbered = spark.range(count).select(F.col("id").cast("string").alias("dialogue_id"))
    key = F.md5("dialogue_id")
    spelled = F.replace(F.lit(body), F.lit("NUMBER"), F.col("dialogue_id"))
    return numbered.withColumns({"body": spelled, "request_key": key, "former_key": key, "subject": key})


def ours(spark, url, count, **settings):
    """Seconds from a DataFrame of requests to replies in Delta."""
    endpoint = Endpoint.resolve(Llm(model="m", base_url=url, concurrency=256, prices={"m": (0, 0)}, **settings))
    with tempfile.TemporaryDirectory() as folder, writing(Settings(warehouse=folder)) as log:
        start = time.perf_counter()
        with log.stage("rank", {}, [], []) as run:
            Asker(log, endpoint).ask(requests(spark, endpoint, count), TASK, run)
        assert run.counts["answered"] == count
        return time.perf_counter() - start


def peer(spark, url, count):
    @F.pandas_udf("string")
    def ask(bodies: pd.Series) -> pd.Series:
        import openai

        client = openai.OpenAI(base_url=url, api_key="none")
        with ThreadPoolExecutor(32) as pool:
            replies = pool.map(lambda body: client.chat.completions.create(**json.loads(body)), bodies)
            return pd.Series([reply.choices[0].message.content for reply in replies])

    rows = requests(spark, Endpoint.resolve(Llm(model="m", base_url=url)), count).repartition(task_slots(spark))
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        rows.select("request_key", ask("body").alias("reply")).write.format("delta").save(folder)
        return time.perf_counter() - start


def llm_quota(setup):
    spark = get_spark(Settings(), small_job=True)
    quotas = {
        "3,000 requests a minute, set": ({"rpm": 3000, "tells_limits": False}, {"requests_per_minute": 3000}),
        "1.8 million tokens a minute, learned": ({"tpm": 1_800_000}, {}),
    }
    for which, (name, (quota, settings)) in enumerate(quotas.items()):
        with LlmServer(latency=LATENCY, **quota) as server:
            ours(spark, server.url, 1000, **settings)
        refused = f"{server.counts['over_quota']} of {server.counts['calls']:,} calls got a 429"
        yield Row(f"A quota of {name}", upturn=f"{server.quota_used(which):.1%} used", remark=refused)


def llm_fan_out(setup):
    spark = get_spark(Settings(), small_job=True)
    command = [sys.executable, TESTS / "support/llm_server.py", str(LATENCY)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip()
        peer(spark, url, 100), ours(spark, url, 100)
        for count in (1000, setup.size(16_000)):
            times = setup.medians(*(partial(run, spark, url, count) for run in (peer, ours)))
            yield rates(f"LLM calls, {count:,}", count / task_slots(spark), "calls/s a core", *times)
