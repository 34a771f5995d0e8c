"""How the export's time grows with the corpus, under a 4 GB driver."""

import csv
import random

from measuring import UPTURN, Row, command

_CONVERSATIONS = 3000
_REPLIES = 300


def export_scale(setup):
    """Assistants draw on a few hundred replies, so that the offence model's own time, which is per text, stays out."""
    rng, seconds = random.Random(0), []
    replies = rng.sample(setup.lines, min(_REPLIES, len(setup.lines)))
    for count in (setup.size(_CONVERSATIONS), 10 * setup.size(_CONVERSATIONS)):
        folder = setup.new_folder()
        with (folder / "chats.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["chat_id", "speaker", "text", "label"])
            for number in range(count):
                complaint = " ".join(rng.sample(setup.lines, 2))
                turns = [
                    ("user", complaint, "negative"),
                    ("agent", rng.choice(replies), ""),
                    ("user", "Thanks", "positive"),
                ]
                writer.writerows([number, *turn] for turn in turns)
        settings = ["--set=sentiment.vote=given", "--set=spark.driver.memory=4g"]
        command(*UPTURN, "run", "chats.csv", *settings, cwd=folder)
        seconds.append(command(*UPTURN, "export", "data", *settings, cwd=folder).seconds)
        ratio = f"{seconds[-1] / seconds[0]:.1f}x the time" if seconds[1:] else ""
        yield Row(f"Exporting {count:,} conversations", "", f"{seconds[-1]:.0f} s", ratio)
