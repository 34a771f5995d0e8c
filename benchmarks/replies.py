"""One reply with MMI, against stock `generate` and then the reverse model on each candidate."""

from statistics import median

import numpy as np
import torch
import transformers

from language_models import DEVICE, ON_GPU, conversations, model, now
from measuring import Row
from upturn import config
from upturn.chatbot.models import fast_dtype
from upturn.chatbot.replies import Chatbot
from upturn.models.devices import any_shape_attention
from upturn.models.hub import model_folder


@torch.no_grad()
def replies(setup):
    name, reverse_name = model(setup, "large"), model(setup, "medium")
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

    def timed(reply, history):
        with any_shape_attention():
            start = now()
            reply(history)
        return now() - start

    work = "One reply with MMI, DialoGPT's shapes, GPU"
    if not ON_GPU:
        yield Row(work, remark="not measured")
        work = f"One reply with MMI, {name}, CPU"
    for turns in (1, 3):
        # The first reply warms up.
        histories = [each[:turns] for each in conversations(setup, setup.repeats + 1)]
        peer, own = (median([timed(reply, history) for history in histories][1:]) for reply in (stock, ours.reply))
        yield Row(f"{work}, after {turns} turn(s)", f"{peer:.2f} s", f"{own:.2f} s", f"{peer / own:.2f}x")
    setup.profile("replies", ours.reply, histories[-1])
