"""`upturn rank`, as a script for spark-submit."""

import sys

from upturn.cli import main

if __name__ == "__main__":
    main(["rank", *sys.argv[1:]])
