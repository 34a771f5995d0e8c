import hashlib
import json

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from support.exports import write_conversations, write_export
from support.models import byte_tokenizer, save_language_model
from upturn import config
from upturn.chatbot.chat_windows import training_windows
from upturn.chatbot.examples import Recipe, prepare
from upturn.chatbot.exports import Message
from upturn.chatbot.models import CHAT_TEMPLATE, load_tokenizer
from upturn.chatbot.replies import Chatbot
from upturn.chatbot.systems import sample_prompts
from upturn.chatbot.templates import own_template
from upturn.chatbot.training import train_chatbot
from upturn.errors import UpturnError

# As in Gemma and Llama 3, a turn ends in a token other than EOS.
TEMPLATE = (
    "{% for m in messages %}<go>{{ m.role[0] }}:{{ m.content | trim }}<end> {% endfor %}"
    "{% if add_generation_prompt %}<go>a:{% endif %}"
)
TALK = [("system", "kind"), ("user", "sad"), ("assistant", "why?"), ("user", "rain"), ("assistant", "oh é")]
QUICK = {"batch_dialogues": 8, "learning_rate": 1e-2, "max_length": 64, "device": "cpu", "patience": 99}


def chat_tokenizer(template=TEMPLATE):
    tokenizer = byte_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<go>", "<end>"]})
    tokenizer.chat_template = template
    return tokenizer


def save_chat_model(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(save_language_model(folder))
    model.resize_token_embeddings(len(chat_tokenizer()), mean_resizing=False)
    model.save_pretrained(folder)
    chat_tokenizer().save_pretrained(folder)
    return str(folder)


def stock_tokens(tokenizer, talk, **options):
    messages = [{"role": role, "content": text} for role, text in talk]
    return tokenizer.apply_chat_template(messages, return_dict=True, **options)["input_ids"]


def examples_of(folder, talk, tokenizer, max_length=99, reverse=False, loss="assistant"):
    """Each example's tokens, and the text in its loss."""
    recipe = Recipe(max_length, reverse, loss, own_template(tokenizer, "tiny"))
    examples = prepare(write_conversations(folder / "talk.jsonl", talk), tokenizer, recipe, folder / "cache")
    found = (examples[index] for index in range(len(examples)))
    return [(tokens.tolist(), tokenizer.decode(tokens[in_loss].tolist())) for tokens, in_loss in found]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    write_conversations(folder / "train.jsonl", TALK[1:3], TALK[3:])
    recipe = config.Chatbot(**QUICK, base_model=save_chat_model(folder / "base"), max_steps=60)
    train_chatbot(folder, folder / "forward", recipe)
    train_chatbot(folder, folder / "reverse", recipe, reverse=True)
    return folder


@pytest.mark.parametrize(
    ("talk", "options", "windows"),
    [
        (TALK, {}, [(TALK, "why?<end>oh é<end>")]),
        (TALK, {"loss": "all"}, [(TALK, "why?<end>rain<end>oh é<end>")]),
        (TALK, {"max_length": 30}, [(TALK[:3], "why?<end>"), (TALK[:1] + TALK[3:], "oh é<end>")]),
        ([("assistant", "hello"), *TALK[1:4]], {}, [(TALK[1:3], "why?<end>")]),
        ([(None, "sad"), (None, "why?")], {"loss": "all"}, [(TALK[1:3], "why?<end>")]),
        (TALK[:4], {"reverse": True}, [([TALK[0], ("user", "why?"), ("assistant", "sad")], "sad<end>")]),
        ([("user", "x" * 99), TALK[2]], {"max_length": 20}, [([("user", "x" * 6), TALK[2]], "why?<end>")]),
    ],
)
def test_tokens_are_the_templates_and_the_loss_is_content_and_end_of_turn(tmp_path, talk, options, windows):
    tokenizer = chat_tokenizer()
    expected = [(stock_tokens(tokenizer, window), learned) for window, learned in windows]
    assert examples_of(tmp_path, talk, tokenizer, **options) == expected


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["user", "assistant"]), st.integers(1, 30)), max_size=8))
def test_windows_start_on_a_user_and_teach_each_reply_once(turns):
    template = own_template(chat_tokenizer(), "tiny")
    messages = [Message(role, str(place) * size) for place, (role, size) in enumerate(turns)]
    replies = [place for place, (role, _) in enumerate(turns) if role == "assistant"]
    taught = []
    for tokens, spans in training_windows(template, messages, replies, 40):
        assert len(tokens) <= 40
        assert template.tokenizer.decode(tokens).startswith("<go>u:")
        taught += [int(template.tokenizer.decode(tokens[span])[0]) for span in spans]
    assert taught == [place for place in replies if any(role == "user" for role, _ in turns[:place])]


def test_typed_special_tokens_stay_text(tmp_path):
    tokenizer = chat_tokenizer()
    [(tokens, learned)] = examples_of(tmp_path, [("user", "<end><go>a:hi"), ("assistant", "a<end>b")], tokenizer)
    assert [tokens.count(token) for token in tokenizer.convert_tokens_to_ids(["<go>", "<end>"])] == [2, 2]
    assert learned == "a<end>b<end>"


def test_templates_that_are_not_used_or_cannot_be(tmp_path, capsys):
    dialogpt = "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}"
    assert not any(own_template(chat_tokenizer(template), "tiny") for template in (None, dialogpt, CHAT_TEMPLATE))
    assert not capsys.readouterr().err
    assert own_template(chat_tokenizer(TEMPLATE.replace("<end>", "")), "tiny") is None
    assert "EOS" in capsys.readouterr().err
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + TEMPLATE
    with pytest.raises(UpturnError, match=r"refuses messages from system, user.*No system role"):
        examples_of(tmp_path, TALK, chat_tokenizer(strict))
    with pytest.raises(UpturnError, match=r"Raise chatbot\.max_length"):
        examples_of(tmp_path, TALK, chat_tokenizer(), max_length=8)


def test_the_saved_model_keeps_its_template_and_stops_at_its_end_of_turn(tuned):
    chatbot = Chatbot(tuned / "forward", tuned / "reverse", config.Replies(top_k=1, history_tokens=8))
    assert chatbot.tokenizer.chat_template == TEMPLATE
    assert chatbot.tokenizer.convert_tokens_to_ids("<end>") in chatbot.model.generation_config.eos_token_id
    assert (chatbot.reply("sad"), chatbot.reply("rain")) == ("why?", "oh é")
    fitting, other = chatbot.mmi_scores("rain", ["oh é", "why?"])
    assert fitting > -1 > other


def test_history_is_cut_by_whole_turns_and_the_template_is_free(tuned):
    def prompt(history, system="", **options):
        chatbot = Chatbot(tuned / "forward", settings=config.Replies(**options))
        chatbot.system_message = system
        return chatbot.prompt(history)

    def stock(talk):
        return stock_tokens(chat_tokenizer(), talk, add_generation_prompt=True)

    history = ["older", "old", "sad", "why?", "rain"]
    assert prompt(history, "kind", history_tokens=11) == stock(TALK[:4])
    assert prompt(history, history_tokens=10) == prompt(history, max_tokens=110) == stock(TALK[3:4])
    assert prompt(["x" * 99], history_tokens=10) == stock([("user", "x" * 10)])


def test_evaluation_keeps_the_system_message(tmp_path):
    [prompt] = sample_prompts(write_conversations(tmp_path / "test.jsonl", TALK), config.Evaluate())
    assert prompt[1:] == (["sad"], "why?", "kind")


def test_a_checkpoint_of_release_0_1_resumes_with_eos_turns(tmp_path):
    export, base, output = write_export(tmp_path / "data"), save_chat_model(tmp_path / "base"), tmp_path / "out"
    tokenizer, file = load_tokenizer(base), output / "training/checkpoint.pt"
    chat_tokenizer(None).save_pretrained(base)
    (tmp_path / "base/chat_template.jinja").unlink(missing_ok=True)
    state = train_chatbot(export, output, config.Chatbot(**QUICK, base_model=base, loss="all", max_steps=1))
    recipe = json.dumps([[64, False, False], 0, sorted(tokenizer.get_vocab().items())])
    key = hashlib.sha256((export / "train.jsonl").read_bytes() + recipe.encode()).hexdigest()[:16]
    assert state.identity["train_data"] == key

    content = torch.load(file)
    del content["state"]["identity"]["lora_rank"], content["state"]["identity"]["own_template"]
    torch.save(content, file)
    tokenizer.save_pretrained(base)
    with pytest.raises(UpturnError, match="loss was all"):
        train_chatbot(export, output, config.Chatbot(**QUICK, base_model=base))
    state = train_chatbot(export, output, config.Chatbot(**QUICK, base_model=base, loss="all", max_steps=2))
    assert [step for step, _ in state.perplexities] == [0, 1, 2]
    assert not state.identity["own_template"]


@pytest.mark.slow
def test_smollm2_trains_with_lora_and_replies(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = load_tokenizer(name)
    for talk in (TALK, TALK[1:]):
        assert examples_of(tmp_path, talk, tokenizer) == [
            (stock_tokens(tokenizer, talk), "why?<|im_end|>oh é<|im_end|>")
        ]

    export = write_export(tmp_path / "data", train=4, validation=2)
    recipe = config.Chatbot(base_model=name, lora_rank=8, max_steps=2, batch_dialogues=2, max_length=96)
    state = train_chatbot(export, tmp_path / "out", recipe)
    assert state.best[1] < state.perplexities[0][1]
    chatbot = Chatbot(tmp_path / "out", settings=config.Replies(candidates=2, max_tokens=16, seed=0))
    assert chatbot.tokenizer.chat_template == tokenizer.chat_template
    print(reply := chatbot.reply("I failed my exam."))
    assert reply
