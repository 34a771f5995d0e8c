"""A chatbot: sample several replies, and pick the one that best predicts what it answers (MMI)."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import torch

from upturn.chatbot.chat_windows import prompt_window
from upturn.chatbot.exports import Message
from upturn.chatbot.likelihood import log_likelihoods
from upturn.chatbot.models import GRAPH_SAFE, encode_turns, fast_dtype, load_model, load_tokenizer, max_positions
from upturn.chatbot.reranking import Reranker
from upturn.chatbot.sampling import FixedShapeSampler, sample_with_generate
from upturn.chatbot.templates import own_template
from upturn.config import Export, Replies, Sentiment
from upturn.errors import UpturnError
from upturn.models.devices import choose_device

_ROUNDS = 5


class Chatbot:
    """`Chatbot("model", "reverse-model").reply(["I failed my exam."])`. Either may be a folder or a hub id."""

    def __init__(
        self,
        model: str | Path,
        reverse_model: str | Path | None = None,
        settings: Replies | None = None,
        device: str = "auto",
        export: Export | None = None,
    ) -> None:
        """`export` names the model of offence, and its threshold, for `settings.rise_weight`."""
        self.settings = settings = settings or Replies()
        where = choose_device(device)
        self.tokenizer, self.model = load_tokenizer(str(model)), load_model(str(model), where, fast_dtype(where))
        if getattr(self.model.config, "upturn_reverse", False):
            raise UpturnError(f"{model} is a reverse model. It reranks replies, and cannot write them.")
        self._template = None if self.model.config.is_encoder_decoder else own_template(self.tokenizer, str(model))
        self._end_of_turn = self._template.end_of_turn if self._template else self.tokenizer.eos_token_id
        # Only a model with its own chat template reads it.
        self.system_message = ""
        self.reverse_model = None
        if reverse_model:
            self._reverse_tokenizer = load_tokenizer(str(reverse_model))
            self.reverse_model = load_model(str(reverse_model), where, fast_dtype(where))
            if not getattr(self.reverse_model.config, "upturn_reverse", True):
                raise UpturnError(f"{reverse_model} was not trained with --reverse, so it cannot rerank replies.")
            self._reverse_template = own_template(self._reverse_tokenizer, str(reverse_model))

        room = max_positions(self.model) - (0 if self.model.config.is_encoder_decoder else settings.max_tokens)
        if room < 2:
            raise UpturnError(f"replies.max_tokens leaves {model} no room for a history.")
        self._room, self._history_tokens = room, min(settings.history_tokens, room)
        self._sampler = None
        if self.model.config.model_type in GRAPH_SAFE:
            self._sampler = FixedShapeSampler(self.model, self._end_of_turn, settings, self._history_tokens)
        self._reranker = None
        if settings.rise_weight:
            self._reranker = Reranker(
                settings.rise_weight, Sentiment.model_validate({"device": device}), export or Export()
            )
        if settings.seed is not None:
            torch.manual_seed(settings.seed)

    def reply(self, history: Sequence[str] | str) -> str:
        """The next turn after `history`, which is oldest first."""
        turns = [history] if isinstance(history, str) else list(history)
        candidates = self.candidates(turns)
        scores = self.mmi_scores(turns[-1], candidates) if self.reverse_model else None
        if self._reranker:
            scores = self._reranker.scores(turns[-1], candidates, scores)
        if scores is None:
            return candidates[0]
        return candidates[scores.index(max(scores))]

    @torch.no_grad()
    def candidates(self, history: Sequence[str]) -> list[str]:
        """Distinct replies that are not empty. Those that end by themselves and repeat no turn are preferred."""
        prompt, eos = self.prompt(history), self._end_of_turn
        if self._sampler and len(prompt) > self._sampler.max_prompt:
            # A template adds tokens for each turn, so the longest prompt is not known at the start.
            self._sampler = FixedShapeSampler(self.model, eos, self.settings, min(2 * len(prompt), self._room))
        said = {_gist(turn) for turn in history}
        merits: dict[str, tuple[bool, bool]] = {}
        for _ in range(_ROUNDS):
            samples = (
                self._sampler.sample(prompt)
                if self._sampler
                else sample_with_generate(self.model, prompt, eos, self.settings)
            )
            ended = {
                " ".join(self.tokenizer.decode(tokens, skip_special_tokens=True).split()): tokens[-1] == eos
                for tokens in samples
            }
            texts = list(filter(None, ended))
            for text in self._reranker.inoffensive(texts) if self._reranker else texts:
                merits[text] = (_gist(text) not in said | {""}, ended[text])
            if any(is_new for is_new, _ in merits.values()):
                break
        if not merits:
            raise UpturnError(
                "The model wrote only blank or offensive replies. It may not have been trained on dialogue."
            )
        return [text for text, merit in merits.items() if merit == max(merits.values())]

    def mmi_scores(self, last_turn: str, candidates: Sequence[str]) -> list[float]:
        """The reverse model's log probability of the last turn, given each candidate; in one batch."""
        limit = min(max_positions(self.reverse_model) // 2, self.settings.history_tokens)
        if template := self._reverse_template:
            sequences, starts, asked = [], [], Message("assistant", template.cut(last_turn, limit))
            for candidate in candidates:
                # The reverse model was trained with the roles swapped.
                pair = [Message("user", template.cut(candidate, limit)), asked]
                if (encoded := template.encode_within(pair, max_positions(self.reverse_model))) is None:
                    raise UpturnError("The reverse model's chat template leaves no room for two turns.")
                sequences.append(encoded.tokens[: encoded.spans[1].stop])
                starts.append(encoded.spans[1].start)
            return log_likelihoods(self.reverse_model, sequences, starts)
        target, *replies = encode_turns(self._reverse_tokenizer, [last_turn, *candidates], limit)
        return log_likelihoods(self.reverse_model, [reply + target for reply in replies], list(map(len, replies)))

    def prompt(self, history: Sequence[str]) -> list[int]:
        """The newest whole turns that fit. Only a last turn that is too long by itself is cut."""
        if not history:
            raise UpturnError("A reply needs at least one turn to answer.")
        if self._template:
            return prompt_window(self._template, self.system_message, history, self._history_tokens, self._room)
        if self.model.config.is_encoder_decoder:
            # Blender's convention: turns are joined by two spaces, with one EOS at the end.
            turns = encode_turns(self.tokenizer, [f" {turn} " for turn in history], self._history_tokens)
            turns = [turn[:-1] for turn in turns[:-1]] + turns[-1:]
        else:
            turns = encode_turns(self.tokenizer, history, self._history_tokens)
        fitting = sum(size <= self._history_tokens for size in accumulate(map(len, reversed(turns))))
        return [token for turn in turns[-fitting:] for token in turn]


def _gist(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
