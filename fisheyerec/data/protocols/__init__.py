"""One class for each way of getting samples."""

from fisheyerec.data.protocols.base import Samples
from fisheyerec.data.protocols.lenses import LensesProtocol
from fisheyerec.data.protocols.pairs import PairsProtocol
from fisheyerec.data.protocols.paper import PaperProtocol
from fisheyerec.errors import FisheyeError

PROTOCOLS: dict[str, type[Samples]] = {"paper": PaperProtocol, "lenses": LensesProtocol, "pairs": PairsProtocol}


def protocol_named(name: str) -> type[Samples]:
    if name not in PROTOCOLS:
        raise FisheyeError(f"unknown protocol {name!r}; use paper, lenses or pairs")
    return PROTOCOLS[name]
