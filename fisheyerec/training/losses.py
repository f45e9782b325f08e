"""The joint loss."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.data.batch import Batch
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models.division import fit_division
from fisheyerec.models.checkpoint import Network
from fisheyerec.models.custom import CustomNet
from fisheyerec.models.network import FishEyeRecNet, Prediction
from fisheyerec.models.rectification_layer import lens_from_parameters
from fisheyerec.models.rong import RongNet
from fisheyerec.models.settings import TARGET, build_named
from fisheyerec.models.wide import WideNet
from fisheyerec.training.chords import chord_rays, even_chords
from fisheyerec.training.config import LossConfig
from fisheyerec.training.wide_losses import WideLosses

CHORDS = 48


class Objective(nn.Module):
    """The network and its losses as one module, so that both compile and distribute together."""

    chords: Tensor

    def __init__(self, network: Network, weights: LossConfig) -> None:
        super().__init__()
        self.network, self.weights = network, weights
        self.register_buffer("chords", even_chords(CHORDS))
        self.wide_losses = WideLosses()
        self.term_weights = {name: weight for name, weight in vars(weights).items() if name != "extra"}
        self.extra = nn.ModuleDict()
        for name, settings in weights.extra.items():
            self._add_term(name, settings)

    def _add_term(self, name: str, settings: dict[str, object]) -> None:
        """Add a module that maps a `Prediction` and its `Batch` to a scalar. Its own weights are not trained."""
        if isinstance(self.network, RongNet):
            raise FisheyeError("model=rong is a classifier with a loss of its own, so it takes no loss.extra")
        if isinstance(self.network, WideNet):
            raise FisheyeError("model=wide makes no `Prediction`, so it takes no loss.extra")
        if name in (*self.term_weights, "total") or hasattr(self.extra, name):
            raise FisheyeError(f"loss.extra.{name}: that name is taken; choose another")
        arguments = dict(settings) if isinstance(settings, dict) else {}
        target, weight = arguments.pop(TARGET, None), arguments.pop("weight", 1.0)
        if target is None or not isinstance(weight, int | float):
            raise FisheyeError(f"loss.extra.{name} needs a class's name as {TARGET}, and a number as its weight")
        self.extra[name] = build_named(str(target), nn.Module, arguments).requires_grad_(False)
        self.term_weights[name] = weight

    def forward(self, batch: Batch, stage_two: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total and each unweighted loss. `stage_two` is a scalar 0 or 1, so one graph serves both."""
        if isinstance(self.network, RongNet):
            loss = bin_loss(self.network, batch)
            return loss, {"bins": loss.detach()}
        if isinstance(self.network, WideNet):
            losses = self.wide_losses(self.network.with_fields(batch.fisheye), batch)
        else:
            losses = self._losses(self.network, self.network(batch.fisheye, batch.view()), batch)
        total = torch.stack(
            [
                self.term_weights[name] * (loss * stage_two if name == "reconstruction" else loss)
                for name, loss in losses.items()
            ]
        ).sum()
        return total, {name: loss.detach() for name, loss in losses.items()}

    def _losses(self, network: FishEyeRecNet | CustomNet, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        error = prediction.outputs[:, :4] - network.estimator.encode(batch.parameters)
        losses = {
            "parameters": (error.square().mean(1) * batch.ray_weight).mean(),
            "reconstruction": functional.mse_loss(prediction.rectified, batch.target),
        }
        if self.weights.parsing and prediction.parsing is not None:
            distorted = parsing_loss(prediction.first_parsing, batch.labels) + parsing_loss(
                prediction.parsing, batch.labels
            )
            losses["parsing"] = distorted / 2 + parsing_loss(prediction.rectified_parsing, batch.target_labels)
        if self.weights.bend or self.weights.ray:
            losses["bend"], losses["ray"] = geometric_losses(prediction.lens, batch, self.chords)
        if self.weights.centre:
            # Only an image circle shows the centre plainly; among all samples that signal drowns.
            losses["centre"] = (error[:, 2:].abs().mean(1) * batch.lens.has_circle).mean()
        if prediction.outputs.shape[1] > 4:
            # The Laplace likelihood of the error, which it must not shrink: that would neglect hard pictures.
            log_spread = prediction.outputs[:, 4:] - 1
            surprise = error.detach().abs() * torch.exp(-log_spread) + log_spread
            losses["uncertainty"] = (surprise.mean(1) * batch.ray_weight).mean()
        for name, term in self.extra.items():
            losses[name] = term(prediction, batch)
            if not isinstance(losses[name], Tensor) or losses[name].ndim:
                raise FisheyeError(f"loss.extra.{name} must return a tensor that is one number, such as a mean")
        return losses


def parsing_loss(logits: Tensor | None, labels: Tensor) -> Tensor:
    """Mean cross-entropy of logits (B, C, P, P) over the labelled pixels of (B, S, S); zero if there are none."""
    assert logits is not None
    stride = labels.shape[-1] // logits.shape[-1]
    labels = labels[:, stride // 2 :: stride, stride // 2 :: stride].flatten() - 1
    # Classes last is how channels-last logits already lie in memory.
    total = functional.cross_entropy(logits.permute(0, 2, 3, 1).flatten(0, 2), labels, ignore_index=-1, reduction="sum")
    return total / (labels >= 0).sum().clamp(min=1)


def geometric_losses(parameters: Tensor, batch: Batch, chords: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far straight lines bend (thousandths of the diagonal) and how far rays err (degrees).

    `chords` (1, N, 2, 2) are the ends of world lines, as fractions of the frame from its centre.
    """
    truth, size = batch.true_lenses(), batch.fisheye.shape[-1]
    with torch.no_grad():
        ends = chord_rays(batch, chords)
        true_rays = torch.cat([ends, functional.normalize(ends.sum(2, keepdim=True), dim=-1)], 2)
        pixels, _ = truth.project(true_rays)
    lens = lens_from_parameters(parameters, size, size)
    rays, _ = lens.unproject(pixels)
    normal = functional.normalize(torch.linalg.cross(rays[:, :, 0], rays[:, :, 1]), dim=-1, eps=1e-3)
    # Measured in pixels, not in angles, which a short focal length would shrink for free.
    middle, normal = rays[:, :, 2:], normal[:, :, None]
    miss = lens.project(middle - normal * (normal * middle).sum(-1, keepdim=True))[0] - pixels[:, :, 2:]
    sag = (miss.square().sum(-1) + 1e-6).sqrt().mean((1, 2)) * 1000 / batch.picture.norm(dim=1)
    angle = ((rays - true_rays).square().sum(-1) + 1e-10).sqrt().mean((1, 2)) * (180 / math.pi)
    return sag.mean(), (angle * batch.ray_weight).mean()


def bin_loss(network: RongNet, batch: Batch) -> Tensor:
    """Cross-entropy against the bins around the division coefficient nearest to the true lens."""
    coefficient = fit_division(
        batch.parameters[:, 0] / network.config.size, batch.parameters[:, 1] / network.config.size
    )
    distance = (coefficient[:, None] - network.centres) / (network.centres[1] - network.centres[0])
    return functional.cross_entropy(network(batch.fisheye), (-distance.square() / 8).softmax(1))
