"""Transitions between labelled turns, and the dialogues in which a mood rises."""
