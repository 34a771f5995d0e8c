"""`upturn report`, as a script for spark-submit."""

import sys

from upturn.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
