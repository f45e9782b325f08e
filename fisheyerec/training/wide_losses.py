"""The losses of the `wide` network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.data.batch import MAP_STRIDE, Batch, Cues
from fisheyerec.data.sources import wide_channels
from fisheyerec.geometry.arrays import length, pixel_grid, polar
from fisheyerec.geometry.coding import shape_curve, shape_of
from fisheyerec.models.devices import full_precision
from fisheyerec.models.outputs import INSIDE_MAP, SCENE_MAP, STRAIGHT_MAP
from fisheyerec.models.wide import CODE_SCALE, TOKEN_STRIDE
from fisheyerec.training.chords import chord_rays, even_chords

LINES, POINTS = 24, 7
NUDGE = 3e-3  # radians, for derivatives
SHAPE_RANGE = (-0.3, 0.7)
PHOTO_WEIGHT = 0.05  # of the losses that need the true focal length, which a photo does not give
FREEDOM = 4  # the degrees of freedom of the lens's Student distribution


class Probes(NamedTuple):
    """P points along each of L world lines."""

    rays: Tensor  # (B, L, P, 3)
    pixels: Tensor  # (B, L, P, 2), through the true lens
    across: Tensor  # (B, L, P, 2): unit normals of the line's image
    moves: Tensor  # (2, B, L, P): orthonormal shifts along `across`, from the two ways of turning the line


class WideLosses(nn.Module):
    chords: Tensor
    code_scale: Tensor
    channels: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("chords", 2 * even_chords(LINES))  # most overshoot, and so span the whole picture
        self.register_buffer("code_scale", torch.tensor(CODE_SCALE))
        self.register_buffer("channels", torch.from_numpy(wide_channels()))

    def forward(self, outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        """Map the outputs of `WideNet.with_fields` to each unweighted loss."""
        with full_precision(batch.fisheye.device):
            return self._lens(outputs, batch) | _gravity(outputs, batch) | self._dense(outputs, batch.cues)

    def _lens(self, outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        bend, ray = code_errors(outputs["code"], batch, probe(batch, self.chords))
        error, panorama = outputs["code"] - batch.cues.code, batch.cues.from_panorama
        trust = PHOTO_WEIGHT + (1 - PHOTO_WEIGHT) * panorama
        return {
            "bend": torch.log1p(bend).mean(),
            "ray": (torch.log1p(ray / 2) * trust).mean(),
            "parameters": ((error.abs() / self.code_scale).mean(1) * trust).mean(),
            # It must not shrink the error: that would neglect hard pictures.
            "uncertainty": surprise(outputs["whitener"], error.detach(), panorama > 0).mean(),
        }

    def _dense(self, outputs: dict[str, Tensor], cues: Cues) -> dict[str, Tensor]:
        maps, channels = outputs["maps"], self.channels[cues.parsing]
        masks = [(maps[:, INSIDE_MAP], cues.inside), (maps[:, SCENE_MAP], cues.scene)]
        odds = maps[:, STRAIGHT_MAP]
        misjudged = cues.straight * functional.softplus(-odds) + cues.curved * functional.softplus(odds)
        parsing = functional.cross_entropy(outputs["parsing"], channels, ignore_index=-1, reduction="sum")
        return {
            "masks": torch.stack([functional.binary_cross_entropy_with_logits(*mask) for mask in masks]).mean(),
            "straight": misjudged.sum() / ((cues.straight + cues.curved).sum() + 1),
            "parsing": parsing / ((channels >= 0).sum() + 1),
        }


def probe(batch: Batch, chords: Tensor) -> Probes:
    truth, (start, end) = batch.true_lenses(), chord_rays(batch, chords).split(1, 2)
    normal = functional.normalize(torch.linalg.cross(start, end) + 1e-6, dim=-1)
    ahead = torch.linalg.cross(normal, start)
    span = (start * end).sum(-1, keepdim=True).clamp(-1, 0.999).acos()
    angle = span * torch.linspace(0, 1, POINTS, device=span.device)[:, None]
    rays, tangents = start * angle.cos() + ahead * angle.sin(), ahead * angle.cos() - start * angle.sin()
    pixels = truth.project(rays)[0]
    sideways, along = (truth.project(rays + NUDGE * way)[0] - pixels for way in (normal, tangents))
    across = functional.normalize(torch.stack([-along[..., 1], along[..., 0]], -1), dim=-1)
    speed = (sideways * across).sum(-1)
    first = functional.normalize(speed * angle[..., 0].cos(), dim=-1)
    second = functional.normalize(_without(speed * angle[..., 0].sin(), first), dim=-1)
    return Probes(rays, pixels, across, torch.stack([first, second]))


def code_errors(code: Tensor, batch: Batch, probes: Probes) -> tuple[Tensor, Tensor]:
    """Return the bend (thousandths of the diagonal) and the ray error (degrees) of codes (B, 4), to first order."""
    miss = _project(code, probes.rays, batch.fisheye.shape[-1]) - probes.pixels
    bow = (miss * probes.across).sum(-1)
    for move in probes.moves:  # a line that has only moved is still straight
        bow = _without(bow, move)
    bend = (bow.square().mean(-1) + 1e-6).sqrt().mean(1) * 1000 / batch.picture.norm(dim=1)
    distance = (miss.square().sum(-1) + 1e-5).sqrt().mean((1, 2))
    return bend, torch.rad2deg(distance / (batch.lens.fx * batch.lens.fy).sqrt())


def _project(code: Tensor, rays: Tensor, size: int) -> Tensor:
    """Map rays (B, L, P, 3) to pixels (B, L, P, 2) through codes (B, 4)."""
    log_focal, bulge = code.double()[:, :2, None, None].unbind(1)
    shape = shape_of(log_focal.exp(), bulge).clamp(*SHAPE_RANGE)
    # The curve's gradient cancels near the equidistant shape, so it needs float64, and is undefined exactly there.
    shape = torch.where(shape.abs() < 1e-8, shape + 2e-8, shape)
    theta, turn = polar(rays)
    radius = (log_focal.exp() * shape_curve(shape, theta.double())).float()
    offsets = radius[..., None] * torch.stack([turn.cos(), turn.sin()], -1)
    return size * (offsets + code[:, None, None, 2:]) + (size - 1) / 2


def _without(vectors: Tensor, direction: Tensor) -> Tensor:
    """Remove from `vectors` (..., N) their part along a unit `direction`."""
    return vectors - direction * (direction * vectors).sum(-1, keepdim=True)


def surprise(whitener: Tensor, error: Tensor, knows_focal: Tensor) -> Tensor:
    """Return the negative log likelihood (B,) of errors (B, 4) of the code, less a constant.

    Unless a sample `knows_focal` (B,), it is that of the other three numbers alone.
    """
    whitened, by_focal = (whitener * error[:, None]).sum(2), whitener[:, :, 0]
    log_determinant = whitener.diagonal(0, 1, 2).log().sum(1)

    def student(residual: Tensor, dimensions: int) -> Tensor:
        return (FREEDOM + dimensions) / 2 * torch.log1p(residual.square().sum(1) / FREEDOM) - log_determinant

    marginal = student(_without(whitened, functional.normalize(by_focal, dim=1)), 3) + by_focal.norm(dim=1).log()
    return torch.where(knows_focal, student(whitened, 4), marginal)


def _gravity(outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    panorama, expected = batch.cues.from_panorama, outputs["down_error"]
    tilt = torch.rad2deg(((outputs["down"] - batch.cues.down).square().sum(1) + 1e-8).sqrt())
    seen = functional.avg_pool2d(batch.cues.scene, TOKEN_STRIDE // MAP_STRIDE) * panorama[:, None, None]
    field_error = (outputs["fields"] - true_fields(batch)).abs().mean(1)
    return {
        "down": (torch.log1p(tilt / 3) * panorama).mean(),
        "down_error": ((tilt.detach() / expected + expected.log()) * panorama).mean(),
        "fields": (field_error * seen).sum() / (seen.sum() + 0.2),
    }


def true_fields(batch: Batch) -> Tensor:
    """Return (B, 5, T, T) for the tokens: the ray's angle as x and y, and gravity once that ray is turned ahead."""
    tokens = batch.fisheye.shape[-1] // TOKEN_STRIDE
    middles = (pixel_grid(tokens, tokens, batch.lens.fx)[None] + 0.5) * TOKEN_STRIDE - 0.5
    rays, down = batch.true_lenses().unproject(middles)[0], batch.cues.down[:, None, None]
    (x, y, z), (down_x, down_y, down_z) = rays.unbind(-1), down.unbind(-1)
    scale, along = polar(rays)[0] / length(x, y), (rays * down).sum(-1)
    share = (along + down_z) / (1 + z).clamp(min=0.01)  # a ray straight back lies outside every image circle
    return torch.stack([x * scale, y * scale, down_x - share * x, down_y - share * y, along], 1)
