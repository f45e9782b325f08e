"""The same as `fisheyerec infer`."""

import sys

from fisheyerec.cli.main import main

if __name__ == "__main__":
    main(["infer", *sys.argv[1:]])
