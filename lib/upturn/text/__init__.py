"""Plain functions of text: cleaning, emoji, masking, keys and delimited rows. Each pattern is here once."""
