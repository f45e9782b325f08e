"""The same as `fisheyerec train`."""

import sys

from fisheyerec.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
