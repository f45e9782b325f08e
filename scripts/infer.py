"""`fisheyerec rectify`, with the network on CUDA when it is present."""

import sys

from fisheyerec.cli.main import main
from fisheyerec.models.devices import choose_device

if __name__ == "__main__":
    main(["rectify", "--device", str(choose_device()), *sys.argv[1:]])
