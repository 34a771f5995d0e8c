"""`upturn train-sentiment`, as a script for a scheduler."""

import sys

from upturn.cli import main

if __name__ == "__main__":
    main(["train-sentiment", *sys.argv[1:]])
