"""Kill `upturn run` at random moments, from an empty warehouse on, and check that the same command then finishes.

python tests/kill_at_random.py [KILLS [SEED]]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support.user import contents

POSTS = """tweet_id,author_id,text,in_response_to_tweet_id
1,ann,My order is lost 😢,
2,shop,A new one is on its way,1
3,ann,Wonderful! Thank you,2
4,bob,,2
"""
CHATS = "".join(f"I failed test {n}\nYou will pass next time\nThanks, that helps a lot!\n\n" for n in range(20))


def results(warehouse):
    tables = {log.parent.name for log in warehouse.glob("*/_delta_log")} - {"runs"}
    return contents(warehouse, sorted(tables))


def kill_at_random(folder, kills, seed):
    """Returns how many of the killed runs were finished with the unbroken run's tables."""

    def start(warehouse):
        command = [sys.executable, "-m", "upturn", "run", folder / "in", "--warehouse", warehouse]
        return subprocess.Popen(
            command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def finish(warehouse):
        said = (run := start(warehouse)).communicate()[1]
        return results(warehouse) if run.returncode == 0 else said

    (folder / "in").mkdir()
    (folder / "in/posts.csv").write_text(POSTS, "utf-8")
    (folder / "in/chats.txt").write_text(CHATS, "utf-8")
    expected, rng, recovered, done = finish(folder / "unbroken"), random.Random(seed), 0, 0
    assert expected["pt_dialogues"]
    # The span is that between the lock, which is the first thing written, and the end.
    span = time.time() - (folder / "unbroken/.lock").stat().st_mtime
    while done < kills:
        warehouse = Path(tempfile.mkdtemp(dir=folder))
        victim, moment = start(warehouse), rng.uniform(0, span)
        while not (warehouse / ".lock").exists() and victim.poll() is None:
            time.sleep(0.02)
        with suppress(subprocess.TimeoutExpired):
            victim.communicate(timeout=moment)
            continue
        os.killpg(victim.pid, signal.SIGKILL)
        victim.communicate()
        tables = len(list(warehouse.glob("*/_delta_log")))
        found = finish(warehouse)
        done, recovered = done + 1, recovered + (found == expected)
        print(
            f"Killed at {moment:.1f} s, with {tables} tables begun: {'the same' if found == expected else found}",
            flush=True,
        )
    return recovered


if __name__ == "__main__":
    kills, seed = map(int, [*sys.argv[1:], *("30", "0")[len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as scratch:
        count = kill_at_random(Path(scratch), kills, seed)
    print(f"{count} of {kills} killed runs were finished with the unbroken run's result.")
    sys.exit(count != kills)
