"""The default model on a CPU, start-up left out, against ONNX Runtime as its makers tune it."""

import logging
import os
import warnings
from functools import partial

import numpy as np
import torch
import transformers

from corpora import distinct_texts, words_of
from cpu_labels import agreement, stock_model
from measuring import rates, seconds
from upturn import machine
from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.models import resolve_model

BATCH_SIZES = (8, 16, 32, 64)


def onnx_peer(setup):
    folder, classes = stock_model(setup.model, setup.scratch)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    session, names = optimised_int8(folder, tokenizer, setup.new_folder())
    whole, _ = optimised_int8(stock_model(setup.model, setup.scratch, True)[0], tokenizer, setup.new_folder())

    def peer(texts, size, session=session):
        ids = tokenizer(texts, truncation=True, max_length=256)["input_ids"]
        order, best = np.argsort(list(map(len, ids))), np.zeros(len(texts), int)
        for rows in np.array_split(order, -(-len(order) // size)):
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="np")
            best[rows] = session.run(None, dict(batch))[0].argmax(1)
        return [classes[names[place]] for place in best]

    def ours(precision):
        settings = Sentiment(model=setup.model, device="cpu", precision=precision)
        classifier = load_classifier(resolve_model(settings), settings, machine.Share())
        return lambda texts: [LABELS[place] for place in classifier.predict(texts).argmax(1)]

    words, default = list(map(words_of, distinct_texts(setup.lines, setup.size(6000)))), ours("auto")
    size = min(BATCH_SIZES, key=partial(seconds, peer, words[:1000]))
    exact = ours("full")(words[:3000])
    remark = (
        f"batch {size}; against 32 bits, the peer has {agreement(exact, peer(words[:3000], size))}, "
        f"and upturn {agreement(exact, default(words[:3000]))}"
    )
    for texts in (words[:100], words):
        peers = (partial(seconds, peer, texts, size, each) for each in (whole, session))
        with_all, with_same, ours_took = setup.medians(*peers, partial(seconds, default, texts))
        work = f"The model alone, {len(texts):,} texts, against all the base model's layers"
        yield rates(work, len(texts), "texts/s", with_all, ours_took)
        yield rates("The same, against the same layers", len(texts), "texts/s", with_same, ours_took, remark)


def optimised_int8(model_folder, tokenizer, folder):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder, attn_implementation="eager")
    names, example = ["input_ids", "attention_mask"], tokenizer(["a b c", "d"], padding=True, return_tensors="pt")
    plain, optimised, int8 = (str(folder / f"{name}.onnx") for name in ("plain", "optimised", "int8"))
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            tuple(example[name] for name in names),
            plain,
            input_names=names,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names},
            dynamo=False,
        )
    optimize_model(plain, "bert", model.config.num_attention_heads, model.config.hidden_size).save_model_to_file(
        optimised
    )
    quantize_dynamic(optimised, int8, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    logging.disable(logging.NOTSET)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = machine.cores()
    return onnxruntime.InferenceSession(int8, options, providers=["CPUExecutionProvider"]), model.config.id2label
