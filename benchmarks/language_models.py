"""The models and dialogues of the chatbot's benchmarks: DialoGPT's shapes on a GPU, and a small GPT-2 on a CPU."""

import time

import torch
import transformers

from corpora import dialogues, distinct_texts
from upturn.chatbot.models import load_tokenizer
from upturn.models.devices import choose_device

DEVICE = choose_device("auto")
ON_GPU = DEVICE.type == "cuda"
SHAPES = {"large": (36, 1280, 20), "medium": (24, 1024, 16)}


def now():
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def model(setup, size):
    if not ON_GPU:
        return setup.gpt2
    (layers, width, heads), folder = SHAPES[size], setup.new_folder()
    with DEVICE:
        weights = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=layers, n_embd=width, n_head=heads))
    weights.to(torch.bfloat16).save_pretrained(folder)
    load_tokenizer(setup.gpt2).save_pretrained(folder)
    return str(folder)


def conversations(setup, count):
    """Five and a half turns on average, as in real Twitter dialogues."""
    return list(dialogues(distinct_texts(setup.lines, 10 * count), lengths=(3, 4, 4, 5, 7, 10)))[:count]
