"""One module for each input format. Each turns lines or rows into entries."""
