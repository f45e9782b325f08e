"""The ranges of the `paper` protocol's lenses, and the classic shapes that reports group lenses by."""

from fisheyerec.geometry.lens_models import Fisheye

PAPER_FOCAL = 96 / 256  # of the ground truth, in image sides
PAPER_SCALE, PAPER_SHAPE, PAPER_SHIFT = (0.9, 1.25), (-0.16, 0.11), 6 / 256
CLASSIC_SHAPES = {"equidistant": 0.0, "equisolid": -1 / 24, "stereographic": 1 / 12, "orthographic": -1 / 6}


def paper_lens(size: int, scale: float, shape: float, du: float = 0, dv: float = 0) -> Fisheye:
    focal, centre = scale * PAPER_FOCAL * size, (size - 1) / 2
    return Fisheye(size, size, focal, focal, centre + du * size, centre + dv * size, (shape, 0, 0, 0))
