"""`upturn train-chatbot`, as a script for torchrun."""

import sys

from upturn.cli import main

if __name__ == "__main__":
    main(["train-chatbot", *sys.argv[1:]])
