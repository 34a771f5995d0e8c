"""Fine-tuning, against Hugging Face's Trainer on the same dialogues. Padding is not counted."""

import dataclasses
import gc
import json
import tempfile

import numpy as np
import torch
import transformers

from language_models import DEVICE, ON_GPU, conversations, model, now
from measuring import Row
from upturn import config
from upturn.chatbot.examples import Recipe, prepare
from upturn.chatbot.models import fast_dtype, load_model, load_tokenizer
from upturn.chatbot.packing import step_indices
from upturn.chatbot.ranks import Ranks
from upturn.chatbot.stepper import Stepper
from upturn.models.devices import any_shape_attention
from upturn.models.hub import model_folder

SETTINGS = config.Chatbot()


def fine_tuning(setup):
    name, steps, folder = model(setup, "large"), setup.size(40 if ON_GPU else 2), setup.new_folder()
    with (folder / "train.jsonl").open("w") as file:
        for turns in conversations(setup, steps * SETTINGS.batch_dialogues):
            print(json.dumps({"messages": [{"content": text} for text in turns]}), file=file)
    recipe = Recipe(SETTINGS.max_length, False, "all")
    examples = prepare(folder / "train.jsonl", load_tokenizer(name), recipe, folder / "examples")

    def freed(rate):
        gc.collect()
        torch.cuda.empty_cache()
        return rate

    plain, grouped, ours = setup.medians(
        lambda: freed(trainer_rate(name, examples, steps, grouped=False)),
        lambda: freed(trainer_rate(name, examples, steps, grouped=True)),
        lambda: freed(upturn_rate(setup, name, examples, steps)),
    )
    work = "Fine-tuning DialoGPT-large's shape, GPU"
    if not ON_GPU:
        yield Row(work, remark="not measured")
        work = f"Fine-tuning {name}, CPU"
    peer, remark = max(plain, grouped), f"{steps} steps; Trainer {plain:,.0f} padded, {grouped:,.0f} grouped by length"
    yield Row(work, f"{peer:,.0f} tokens/s", f"{ours:,.0f} tokens/s", f"{ours / peer:.2f}x", remark)


def upturn_rate(setup, name, examples, steps):
    """Two passes over the same steps. The first compiles, and is not timed."""
    stepper = Stepper(load_model(name, DEVICE, torch.float32), SETTINGS, SETTINGS.max_length, Ranks(DEVICE))
    batches = [step_indices(len(examples), SETTINGS.batch_dialogues, 0, step) for step in range(steps)]
    times = []
    for chosen in (batches if ON_GPU else [batches[0][:2]], batches):
        for indices in chosen:
            stepper.step([examples[index] for index in indices], SETTINGS.learning_rate)
        times.append(now())
    setup.profile("fine_tuning", stepper.step, [examples[index] for index in batches[0]], SETTINGS.learning_rate)
    return sum(examples.lengths[indices].sum() for indices in batches) / (times[1] - times[0])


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
            num_train_epochs=2 if ON_GPU else 1,
            bf16=fast_dtype(DEVICE) == torch.bfloat16,
            optim="adamw_torch_fused",
            dataloader_pin_memory=ON_GPU,
            save_strategy="no",
            logging_strategy="no",
            report_to=[],
            disable_tqdm=True,
            **(grouping if grouped else {}),
        )
        stock = transformers.AutoModelForCausalLM.from_pretrained(model_folder(name), dtype=torch.float32)
        collator = transformers.DataCollatorForSeq2Seq(tokenizer, pad_to_multiple_of=8 if ON_GPU else None)
        trainer = transformers.Trainer(stock, arguments, collator, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return examples.lengths[indices].sum() / (times[-1] - times[-2])
