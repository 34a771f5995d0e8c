"""Training corpora for chatbots that leave people feeling better. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upturn.api import Corpus
    from upturn.chatbot.replies import Chatbot
    from upturn.chatbot.training import train_chatbot
    from upturn.config import load_settings
    from upturn.errors import UpturnError
    from upturn.sentiment.classify import Labeller

__all__ = ["Chatbot", "Corpus", "Labeller", "UpturnError", "load_settings", "train_chatbot"]

_MODULES = {
    "Chatbot": "chatbot.replies",
    "Corpus": "api",
    "Labeller": "sentiment.classify",
    "UpturnError": "errors",
    "load_settings": "config",
    "train_chatbot": "chatbot.training",
}


def __getattr__(name: str) -> Any:
    """Imported on first use: Spark and torch take seconds, and a host may have only one of them."""
    if name not in _MODULES:
        raise AttributeError(f"module 'upturn' has no attribute {name!r}")
    return getattr(import_module(f"upturn.{_MODULES[name]}"), name)
