"""Does training on rises help? One small model is tuned on three corpora of equal size, with three seeds each.

    python benchmarks/corpus_experiment.py conversations.txt exchanges.jsonl FOLDER

conversations.txt is in the `text` format. Each line of exchanges.jsonl has a `before`, a `reply`, an `after`, and a
`label` that is above 0 for a rise and below 0 for a fall. Dialogues that hold one of the exchanges that are measured on
are not trained on. FOLDER gets blind.jsonl, in which two tuned models answer the same turns, and its key.
"""

import argparse
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import torch

from upturn import Chatbot, Corpus, load_settings, train_chatbot
from upturn.chatbot.likelihood import log_likelihoods
from upturn.chatbot.models import encode_turns, load_model, load_tokenizer
from upturn.text.cleaning import clean_text
from upturn.text.emojis import split_emoji
from upturn.text.names import mask_people
from upturn.text.tidying import tidy

SEEDS, MEASURED, BLIND = 3, 100, 100
MAX_TOKENS = 40


def as_exported(text):
    return " ".join(split_emoji(mask_people(tidy(clean_text(text), is_helper=False)))[1].split())


def gist(text):
    return re.sub(r"@\w+|https?://\S+|<url>|[\W_]", "", clean_text(text).casefold())


def held_out(file):
    rows = [row for row in map(json.loads, file.read_bytes().splitlines()) if row.get("domain", "casual") == "casual"]
    rows = [row for row in rows if as_exported(row["before"]) and as_exported(row["reply"])]
    # Whole dialogues are held out, so they are taken in order, to leave the most for training.
    rows.sort(key=lambda row: str(row.get("dialogue")))
    return [[row for row in rows if row["label"] * sign > 0][:MEASURED] for sign in (1, -1)]


def corpora(conversations, measured, folder):
    """Each corpus's (turn, reply) pairs."""
    taken = {gist(row[part]) for row in measured for part in ("before", "reply", "after")}
    blocks = re.split(r"\n\s*\n", conversations.read_text("utf-8"))
    kept = [
        block for block in blocks if not any(len(key := gist(line)) > 15 and key in taken for line in block.split("\n"))
    ]
    (folder / "kept.txt").write_text("\n\n".join(kept), "utf-8")

    def pairs(rule, condition):
        corpus = Corpus(folder / "warehouse", settings={"transitions.rule": rule})
        corpus.run(folder / "kept.txt")
        rows = corpus.sql(f"SELECT DISTINCT before_text, reply_text FROM exchanges WHERE {condition}").collect()
        return sorted(pair for row in rows if all(pair := tuple(map(as_exported, row))))

    rose = "outcome = 'rise'"
    return {"judged": pairs("judged", rose), "random": pairs("judged", "true"), "paper's rule": pairs("rise", rose)}


def tuned(pairs, sizes, budget, seed, options):
    """On pairs drawn by lot until their replies hold `budget` tokens."""
    order = random.Random(seed).sample(range(len(pairs)), len(pairs))
    chosen = order[: np.searchsorted(np.cumsum([sizes[place] for place in order]), budget, side="right")]
    data, output = options.folder / "data", options.folder / "model"
    shutil.rmtree(output, ignore_errors=True)
    data.mkdir(exist_ok=True)
    rows = (
        {
            "messages": [
                {"role": role, "content": text} for role, text in zip(("user", "assistant"), pairs[place], strict=True)
            ]
        }
        for place in chosen
    )
    (data / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    recipe = {
        "base_model": options.model,
        "seed": seed,
        "epochs": 1,
        "max_length": 2 * MAX_TOKENS,
        "batch_dialogues": -(-len(chosen) // 16),
    }
    train_chatbot(
        data, output, load_settings(pairs=[f"chatbot.{key}={value}" for key, value in recipe.items()]).chatbot
    )
    return str(output)


def likelihoods(model_name, rows):
    """Each real reply's log probability for each token, after the turn that it answered."""
    tokenizer, model = load_tokenizer(model_name), load_model(model_name, torch.device("cpu"), torch.float32)
    said, replies = (
        encode_turns(tokenizer, [as_exported(row[part]) for row in rows], MAX_TOKENS) for part in ("before", "reply")
    )
    totals = log_likelihoods(model, [a + b for a, b in zip(said, replies, strict=True)], list(map(len, said)))
    return np.array(totals) / list(map(len, replies))


def margin(scores, baseline, rises):
    """How much more a corpus favours replies that brought a rise than the baseline does; resampling seeds and
    replies.
    """
    rng, gains = np.random.default_rng(0), []
    for draw in range(2001):
        pick = (lambda values: rng.choice(values, len(values))) if draw else np.array
        gain = pick(scores).mean(0) - pick(baseline).mean(0)
        gains.append(pick(gain[:rises]).mean() - pick(gain[rises:]).mean())
    return f"{gains[0]:+.3f} [{np.quantile(gains, 0.025):+.3f}, {np.quantile(gains, 0.975):+.3f}]"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("conversations", "exchanges", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    rises, falls = held_out(options.exchanges)
    found, tokenizer = corpora(options.conversations, rises + falls, options.folder), load_tokenizer(options.model)
    sizes = {
        name: list(map(len, encode_turns(tokenizer, [reply for _, reply in pairs], MAX_TOKENS)))
        for name, pairs in found.items()
    }
    budget, prompts = (
        min(map(sum, sizes.values())),
        [as_exported(row["before"]) for row in random.Random(0).sample(rises + falls, BLIND)],
    )
    scores, replies = {name: [] for name in found}, {"judged": [], "random": []}
    for name, pairs in found.items():
        for seed in range(SEEDS):
            scores[name].append(likelihoods(model := tuned(pairs, sizes[name], budget, seed, options), rises + falls))
            if name in replies:
                settings = load_settings(
                    pairs=[f"replies.seed={seed}", "replies.candidates=1", "replies.max_tokens=20"]
                )
                chatbot = Chatbot(model, None, settings.replies)
                replies[name] += map(chatbot.reply, prompts[seed::SEEDS])

    print(f"{budget:,} reply tokens each; measured on {len(rises)} rises and {len(falls)} falls\n")
    print("| Corpus | Pairs to draw from | Against the base model | Against the random corpus |\n|---|---|---|---|")
    base = [likelihoods(options.model, rises + falls)]
    for name, pairs in found.items():
        against_random = "" if name == "random" else margin(scores[name], scores["random"], len(rises))
        print(f"| {name} | {len(pairs):,} | {margin(scores[name], base, len(rises))} | {against_random} |")

    rng, asked = random.Random(0), [prompt for seed in range(SEEDS) for prompt in prompts[seed::SEEDS]]
    orders = [rng.sample(list(replies), 2) for _ in asked]
    rows = (
        {"n": n, "said": said, "A": replies[a][n], "B": replies[b][n]}
        for n, (said, (a, b)) in enumerate(zip(asked, orders, strict=True))
    )
    (options.folder / "blind.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (options.folder / "key.json").write_text(json.dumps(orders))


if __name__ == "__main__":
    main()
