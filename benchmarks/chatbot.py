"""Fine-tuning against Hugging Face's Trainer, and one MMI reply against stock `generate`."""

import argparse
import dataclasses
import gc
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
import transformers

from corpora import hardware
from upturn import config
from upturn.chatbot.examples import Recipe, prepare
from upturn.chatbot.exports import read_conversations
from upturn.chatbot.models import fast_dtype, load_model, load_tokenizer
from upturn.chatbot.packing import step_indices
from upturn.chatbot.ranks import Ranks
from upturn.chatbot.replies import Chatbot
from upturn.chatbot.stepper import Stepper
from upturn.devices import any_shape_attention, choose_device
from upturn.hub import model_folder

SHAPES = {"large": (36, 1280, 20), "medium": (24, 1024, 16)}
DEVICE = choose_device("auto")
SETTINGS = config.Chatbot()


def now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def random_dialogpt(size, tokenizer, folder):
    layers, width, heads = SHAPES[size]
    with DEVICE:
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=layers, n_embd=width, n_head=heads))
    model.to(torch.bfloat16).save_pretrained(folder)
    load_tokenizer(tokenizer).save_pretrained(folder)
    return str(folder)


def upturn_rate(name, examples, steps):
    """Two passes over the same steps. The first compiles, and is reported apart."""
    stepper = Stepper(load_model(name, DEVICE, torch.float32), SETTINGS, SETTINGS.max_length, Ranks(DEVICE))
    batches = [step_indices(len(examples), SETTINGS.batch_dialogues, 0, step) for step in range(steps)]
    times = [now()]
    for chosen in (batches if DEVICE.type == "cuda" else batches[:1], batches):
        for indices in chosen:
            stepper.step([examples[index] for index in indices], SETTINGS.learning_rate)
        times.append(now())
    print(f"  (upturn's warm-up took {times[1] - times[0]:.0f} s)")
    return sum(examples.lengths[indices].sum() for indices in batches) / (times[2] - times[1])


def trainer_rate(name, examples, steps, grouped):
    """The second of two epochs over the same examples, so that every length is in the timed part once."""
    indices = np.concatenate([step_indices(len(examples), SETTINGS.batch_dialogues, 0, step) for step in range(steps)])
    rows = [
        {"input_ids": tokens.tolist(), "labels": np.where(in_loss, tokens, -100).tolist()}
        for tokens, in_loss in (examples[index] for index in indices)
    ]
    tokenizer, times = load_tokenizer(name), []
    tokenizer.pad_token = tokenizer.eos_token

    class Clock(transformers.TrainerCallback):
        def on_epoch_begin(self, *_, **__):
            times.append(now())

        def on_epoch_end(self, *_, **__):
            times.append(now())

    fields = {field.name for field in dataclasses.fields(transformers.TrainingArguments)}
    grouping = (
        {"group_by_length": True} if "group_by_length" in fields else {"train_sampling_strategy": "group_by_length"}
    )
    with tempfile.TemporaryDirectory() as folder, any_shape_attention():
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=SETTINGS.batch_dialogues,
            learning_rate=SETTINGS.learning_rate,
            num_train_epochs=2 if DEVICE.type == "cuda" else 1,
            bf16=fast_dtype(DEVICE) == torch.bfloat16,
            optim="adamw_torch_fused",
            dataloader_pin_memory=DEVICE.type == "cuda",
            save_strategy="no",
            logging_strategy="no",
            report_to=[],
            disable_tqdm=True,
            **(grouping if grouped else {}),
        )
        model = transformers.AutoModelForCausalLM.from_pretrained(model_folder(name), dtype=torch.float32)
        collator = transformers.DataCollatorForSeq2Seq(
            tokenizer, pad_to_multiple_of=8 if DEVICE.type == "cuda" else None
        )
        trainer = transformers.Trainer(model, arguments, collator, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return examples.lengths[indices].sum() / (times[-1] - times[-2])


def compare_training(name, file, steps, scratch):
    examples = prepare(file, load_tokenizer(name), Recipe(SETTINGS.max_length, False, False), scratch / "examples")
    print(f"Fine-tuning: {steps} steps of 32 dialogues, {examples.lengths.mean():.0f} tokens each on average")
    runs = {
        "upturn": lambda: upturn_rate(name, examples, steps),
        "Trainer, grouped by length": lambda: trainer_rate(name, examples, steps, grouped=True),
        "Trainer, plain padding": lambda: trainer_rate(name, examples, steps, grouped=False),
    }
    rates = {}
    for title, run in runs.items():
        rates[title], memory = run(), ""
        gc.collect()
        if DEVICE.type == "cuda":
            memory = f", peak {torch.cuda.max_memory_reserved() / 1e9:.1f} GB"
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        print(f"  {title}: {rates[title]:,.0f} real tokens/s{memory}; upturn is {rates['upturn'] / rates[title]:.2f}x")


@torch.no_grad()
def compare_replies(name, reverse_name, file, count):
    settings = config.Replies(max_tokens=30)
    ours = Chatbot(name, reverse_name, settings)
    forward, reverse = (
        transformers.AutoModelForCausalLM.from_pretrained(model_folder(each), dtype=fast_dtype(DEVICE)).to(DEVICE)
        for each in (name, reverse_name)
    )
    eos = ours.tokenizer.eos_token_id

    def stock(history):
        prompt, target = (torch.tensor(ours.prompt(turns), device=DEVICE) for turns in (history, history[-1:]))
        sampled = forward.generate(
            prompt[None], do_sample=True, top_k=10, num_return_sequences=10, max_new_tokens=30, pad_token_id=eos
        )
        losses = []
        for row in sampled[:, len(prompt) :]:
            ids = torch.cat([row[row != eos], target[-1:], target])
            labels = torch.cat([torch.full_like(ids[: -len(target)], -100), target])
            losses.append(reverse(ids[None], labels=labels[None]).loss.item())
        return ours.tokenizer.decode(sampled[np.argmin(losses), len(prompt) :])

    histories = [each.turns[:3] for each, _ in zip(read_conversations(file), range(count + 1), strict=False)]
    seconds = {}
    for title, reply in (("stock", stock), ("upturn", ours.reply)):
        times = []
        for history in histories:
            with any_shape_attention():
                start = now()
                reply(history)
            times.append(now() - start)
        seconds[title] = median(times[1:])
    print(f"One reply with MMI, 10 candidates of up to 30 tokens, median of {count}")
    print(
        f"  stock {seconds['stock']:.3f} s; upturn {seconds['upturn']:.3f} s, "
        f"{seconds['stock'] / seconds['upturn']:.2f}x"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="train.jsonl of an export")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--random-dialogpt", action="store_true", help="DialoGPT's shapes, with --model's tokenizer")
    parser.add_argument("--steps", type=int, default=50 if DEVICE.type == "cuda" else 4)
    parser.add_argument("--replies", type=int, default=9 if DEVICE.type == "cuda" else 3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, name, reverse = Path(folder), arguments.model, arguments.model
        if arguments.random_dialogpt:
            name, reverse = (random_dialogpt(size, arguments.model, scratch / size) for size in SHAPES)
        print(f"{'DialoGPT shapes' if arguments.random_dialogpt else name}, {fast_dtype(DEVICE)}; {hardware()}")
        if arguments.steps:
            compare_training(name, arguments.file, arguments.steps, scratch)
        if arguments.replies:
            compare_replies(name, reverse, arguments.file, arguments.replies)


if __name__ == "__main__":
    main()
