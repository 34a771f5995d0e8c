"""Calls to an OpenAI-compatible endpoint, within a quota and a budget. Knows nothing of dialogues."""
