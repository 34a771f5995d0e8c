"""Where models come from, and what they run on."""
