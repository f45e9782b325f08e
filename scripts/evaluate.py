"""The same as `fisheyerec evaluate`."""

import sys

from fisheyerec.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
