"""Typed settings."""

from upturn.config.chatbot import Chatbot, Evaluate, Replies
from upturn.config.export import Export
from upturn.config.ingest import Columns, Format, Ingest
from upturn.config.llm import Commonsense, Llm
from upturn.config.loading import load_settings, setting_names
from upturn.config.sentiment import Review, Rule, Sentiment, TrainSentiment, Transitions, Vote
from upturn.config.settings import Settings

__all__ = [
    "Chatbot",
    "Columns",
    "Commonsense",
    "Evaluate",
    "Export",
    "Format",
    "Ingest",
    "Llm",
    "Replies",
    "Review",
    "Rule",
    "Sentiment",
    "Settings",
    "TrainSentiment",
    "Transitions",
    "Vote",
    "load_settings",
    "setting_names",
]
