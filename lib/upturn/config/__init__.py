"""Typed settings."""

from upturn.config.loading import load_settings, setting_names
from upturn.config.sections import (
    Chatbot,
    Columns,
    Commonsense,
    Evaluate,
    Export,
    Format,
    Ingest,
    Llm,
    Replies,
    Review,
    Rule,
    Sentiment,
    Settings,
    TrainSentiment,
    Transitions,
    Vote,
)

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
