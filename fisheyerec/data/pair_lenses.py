"""The device's half of reading pairs: fitting the lens that they do not state.

The ground truth is taken for the paper's view. Whatever zoom it really has goes into the lens, which still
straightens the picture but does not tell its true field of view.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.data.random_lenses import PAPER_FOCAL
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.models.rectification_layer import lens_from_parameters, sample

# The lenses that the search starts from: k1 in picture sides, and k2 / k1.
FOCALS, SHAPES = (0.28, 1.2, 16), (-0.27, -0.2, -0.12, -0.04, 0.05, 0.17, 0.35, 0.6)
LEVELS = (
    (16, 4),
    (32, 3),
    (64, 2),
    (128, 1),
)  # coarse to fine: a side in pixels, and the Gauss-Newton steps taken there
LIMITS = ((0.15, -0.5, -0.1, -0.1), (1.5, 0.5, 0.1, 0.1))  # keep a lens from leaving a picture that shows little
BLANK_COST = 0.1  # of white
NUDGE = 0.02  # of a pixel, for derivatives


@torch.no_grad()
def fit_lenses(fisheye: Tensor, target: Tensor) -> Tensor:
    """Return the [k1, k2, u0, v0] (B, 4) that best rectify `fisheye` (B, 3, S, S) into `target` (B, 3, V, V)."""
    low, high, count = FOCALS
    focals = [low * (high / low) ** (index / (count - 1)) for index in range(count)]
    starts = fisheye.new_tensor([(focal, focal * shape, 0, 0) for focal in focals for shape in SHAPES])
    lenses = _Level(fisheye, target, LEVELS[0][0]).best(starts.expand(len(fisheye), -1, -1))
    for side, steps in LEVELS:
        level = _Level(fisheye, target, side)
        for _ in range(steps):
            lenses = level.improve(lenses)
    size = fisheye.shape[-1]
    return lenses * size + lenses.new_tensor([0, 0, 1, 1]) * (size - 1) / 2


class _Level:
    """The pairs at one resolution. Lenses here are in picture sides, and their centres are offsets from the middle."""

    def __init__(self, fisheye: Tensor, target: Tensor, side: int) -> None:
        self.side = side
        self.fisheye, self.target = (
            functional.interpolate(image, side, mode="bilinear", antialias=True) for image in (fisheye, target)
        )
        view = Pinhole.centred(side, side, PAPER_FOCAL * side)
        # The outermost pixels are left out: in a small copy they blend with the surround.
        self.rays = view.unproject(pixel_grid(side, side, fisheye)[None, 1:-1, 1:-1])[0]
        self.target = self.target[..., 1:-1, 1:-1]
        self.fisheye = functional.pad(self.fisheye, (0, 0, 0, 0, 0, 1), value=1)  # a channel that tells what is shown

    def errors(self, candidates: Tensor) -> Tensor:
        """Map N lenses for each pair (B, N, 4) to the differences from the ground truth (B, N, values)."""
        pairs, count = candidates.shape[:2]
        lens = lens_from_parameters(candidates.flatten(0, 1), 1, 1)
        pixels, valid = lens.project(self.rays)
        tall = (pairs, -1, self.side - 2)  # a pair's candidates, one below the other
        rectified = sample(self.fisheye, pixels.reshape(*tall, 2), valid.reshape(tall), lens)
        colour, shown = rectified.unflatten(2, (count, -1)).transpose(1, 2).split([3, 1], 2)
        # Some sets blank what the fisheye picture does not reach and some do not, so a blank is at most a small error.
        return (colour - self.target.clamp(max=BLANK_COST)[:, None].lerp(self.target[:, None], shown)).flatten(2)

    def best(self, candidates: Tensor) -> Tensor:
        chosen = self.errors(candidates).abs().mean(2).nan_to_num(torch.inf).argmin(1)
        return candidates.take_along_dim(chosen[:, None, None], 1)[:, 0]

    def improve(self, lenses: Tensor) -> Tensor:
        """Take a Gauss-Newton step from lenses (B, 4), of the length that helps most."""
        nudge, identity = NUDGE / self.side, torch.eye(4, device=lenses.device)
        errors = self.errors(lenses[:, None] + nudge * functional.pad(identity, (0, 0, 1, 0))).double()
        error, jacobian = errors[:, :1], (errors[:, 1:] - errors[:, :1]) / nudge
        weighted = jacobian / (error.abs() + 0.02)  # least absolute error, so that blank borders do not pull
        step = torch.linalg.solve_ex(weighted @ jacobian.mT + 1e-3 * identity, weighted @ error.mT).result.mT.float()
        candidates = lenses[:, None] - step * step.new_tensor([0, 1, 2.5])[:, None]
        return self.best(candidates.clamp(*step.new_tensor(LIMITS)))
