"""Small models of real architectures, with random weights, that need no download."""

import random
import string

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from upturn.labels import LABELS

_SHAPE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 64}
ARCHITECTURES = {
    "bert": _SHAPE,
    "roberta": _SHAPE,
    "xlm-roberta": _SHAPE,
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 64},
    "electra": _SHAPE | {"embedding_size": 16},
}
_random = random.Random(0)
TEXTS = [" ".join(_random.choices(["good", "bad", "so", "a", "day!"], k=_random.randint(1, 14))) for _ in range(150)]


def letter_tokenizer():
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", pad_token="[PAD]", cls_token="[CLS]", sep_token="[SEP]"
    )


def save_classifier(folder, architecture="bert", classes=LABELS, seed=0, spread=0.3):
    tokenizer = letter_tokenizer()
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        pad_token_id=1,
        id2label=dict(enumerate(classes)),
        initializer_range=spread,
        **ARCHITECTURES[architecture],
    )
    torch.manual_seed(seed)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def one_at_a_time(folder, texts):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        rows = [model(tokenizer(text, return_tensors="pt").input_ids).logits for text in texts]
    return torch.cat(rows).softmax(-1).numpy()


_NO_DROPOUT = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
LANGUAGE_MODELS = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 128} | _NO_DROPOUT,
    "llama": _SHAPE | {"num_key_value_heads": 2, "max_position_embeddings": 128},
    # ALiBi takes no positions, so Bloom cannot be packed.
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 2},
    "t5": {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
}


def byte_tokenizer():
    symbols = ["<|endoftext|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=symbols[0], pad_token=symbols[0])


def save_language_model(folder, architecture="gpt2", **overrides):
    tokenizer = byte_tokenizer()
    shape = LANGUAGE_MODELS[architecture] | {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0} | overrides
    config = transformers.AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **shape)
    torch.manual_seed(0)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    kind.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
